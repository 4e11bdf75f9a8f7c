materialized: view
grain: One predictor's retrieval, in one cell and layer.
key: [study, cell, layer, predictor, metric, k]
columns:
  study: The study's name.
  cell: The cell, or `(all)` for all together.
  layer: The decoder block, from 0.
  predictor: "`map`, `identity` or `identity_bias`."
  metric: "`cosine` or `euclidean`."
  k: The worst rank that counts as a hit.
  hit_rate: The share of predictions that rank their own context's answer state so high.
  chance: k over the number of contexts in the study.
