materialized: view
grain: One regime and method.
key: [study, regime, method]
columns:
  study: {type: string, description: The study's name.}
  regime: {type: string, description: "The item's regime, or `unlabelled`."}
  method:
    type: string
    description: "`canonical`, `null_prior`, `pride`, `cyclic`, `mirror_canvas` or `mirror_two_pass`."
  n_items: {type: int64, description: Items behind it.}
  accuracy: {type: double, description: The share of items answered rightly.}
  accuracy_lo: {type: double, description: The lower end of its interval.}
  accuracy_hi: {type: double, description: The upper end.}
  brier: {type: double, description: "The mean of the squared errors, summed over the options."}
  brier_lo: {type: double, description: The lower end of its interval.}
  brier_hi: {type: double, description: The upper end.}
  n_soft: {type: int64, description: Items with soft labels.}
  soft_tvd: {type: double, description: The mean total variation distance from the soft labels.}
  soft_tvd_lo: {type: double, description: The lower end of its interval.}
  soft_tvd_hi: {type: double, description: The upper end.}
  entropy: {type: double, description: "The answer's mean entropy, over its maximum."}
  entropy_lo: {type: double, description: The lower end of its interval.}
  entropy_hi: {type: double, description: The upper end.}
  flip_rate:
    type: double
    description: The share whose answer a cyclic shift changes. Of one-pass methods only.
  flip_rate_lo: {type: double, description: The lower end of its interval.}
  flip_rate_hi: {type: double, description: The upper end.}
  cyclic_jsd:
    type: double
    description: "The mean Jensen-Shannon divergence of the shifts, in nats. Likewise."
  cyclic_jsd_lo: {type: double, description: The lower end of its interval.}
  cyclic_jsd_hi: {type: double, description: The upper end.}
  mirror_tvd:
    type: double
    description: The mean distance between the forward and reversed slots. Of the mirror only.
  mirror_tvd_lo: {type: double, description: The lower end of its interval.}
  mirror_tvd_hi: {type: double, description: The upper end.}
  mirror_jsd: {type: double, description: "Their mean Jensen-Shannon divergence, in nats."}
  mirror_jsd_lo: {type: double, description: The lower end of its interval.}
  mirror_jsd_hi: {type: double, description: The upper end.}
