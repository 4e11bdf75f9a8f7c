materialized: view
grain: One signal of doubt, as a detector of errors or of flips.
key: [study, signal, target]
columns:
  study: {type: string, description: The study's name.}
  signal:
    type: string
    description: "`entropy`, `mirror_entropy`, `mirror_jsd`, `mirror_tvd` or `cyclic_jsd`."
  target: {type: string, description: "`errors`, or `flips` of the canonical answer."}
  method: {type: string, description: The method whose answers count as right or wrong.}
  n_items: {type: int64, description: Items behind it.}
  n_targets: {type: int64, description: The errors or flips among them.}
  auroc: {type: double, description: "0.5 is chance. Null if no item is a target, or all are."}
  auroc_lo: {type: double, description: The lower end of its interval.}
  auroc_hi: {type: double, description: The upper end.}
