materialized: view
grain: One predictor's forced choice, in one cell and layer.
key: [study, cell, layer, predictor, metric]
columns:
  study: The study's name.
  cell: The cell, or `(all)` for all together.
  layer: The decoder block, from 0.
  predictor: "`map`, `identity` or `identity_bias`."
  metric: "`cosine` or `euclidean`."
  n_pairs: Pairs, each with two trials.
  accuracy: The share of trials won. Ties lose.
  lo: The lower end of its interval over (cell, carrier) clusters.
  hi: The upper end.
  null_lo: The lower end of the band under deranged carriers and random sides.
  null_hi: The upper end.
