materialized: view
grain: One signal and target, at one threshold.
key: [study, signal, target, threshold]
columns:
  study: {type: string, description: The study's name.}
  signal:
    type: string
    description: "`entropy`, `mirror_entropy`, `mirror_jsd`, `mirror_tvd` or `cyclic_jsd`."
  target: {type: string, description: "`errors`, or `flips` of the canonical answer."}
  threshold: {type: double, description: Items at or above it are escalated.}
  escalated: {type: double, description: The share of items escalated.}
  caught: {type: double, description: The share of the targets among them.}
  caught_lo: {type: double, description: The lower end of its interval.}
  caught_hi: {type: double, description: The upper end.}
