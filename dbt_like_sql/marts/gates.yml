materialized: view
grain: One check on one partition.
key: [study, gate, asset, '"partition"']
columns:
  study: The study's name.
  gate: The check.
  asset: The asset that it is on.
  partition: The partition, or `all`.
  passed: Whether it passed.
  severity: "`halt` or `warn`: what a failure does."
  relaxed: Whether the study file made it more lenient than its default.
  message: What it measured.
