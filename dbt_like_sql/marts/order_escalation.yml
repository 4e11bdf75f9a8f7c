materialized: view
grain: One escalation rule, with what it costs and catches.
key: [study, rule]
columns:
  study: {type: string, description: The study's name.}
  rule: {type: string, description: "`entropy`, `forward_entropy`, `mirror_jsd` or `mirror_tvd`."}
  method: {type: string, description: The method whose answers count as right or wrong.}
  n_items: {type: int64, description: Items behind it.}
  n_errors: {type: int64, description: Those that the method gets wrong.}
  n_flips: {type: int64, description: Those whose canonical answer a shift changes.}
  escalated: {type: double, description: The share of items escalated.}
  escalated_lo: {type: double, description: The lower end of its interval.}
  escalated_hi: {type: double, description: The upper end.}
  errors_caught: {type: double, description: The share of errors escalated. Null without errors.}
  errors_caught_lo: {type: double, description: The lower end of its interval.}
  errors_caught_hi: {type: double, description: The upper end.}
  flips_caught: {type: double, description: The share of flips escalated. Null without flips.}
  flips_caught_lo: {type: double, description: The lower end of its interval.}
  flips_caught_hi: {type: double, description: The upper end.}
  kept_accuracy: {type: double, description: Accuracy on the items that are not escalated.}
  kept_accuracy_lo: {type: double, description: The lower end of its interval.}
  kept_accuracy_hi: {type: double, description: The upper end.}
