materialized: view
grain: One predictor of the answer state, in one cell and layer.
key: [study, cell, layer, predictor]
columns:
  study: The study's name.
  cell: The cell, or `(all)` for all together.
  layer: The decoder block, from 0.
  predictor: "`map`, `identity` or `identity_bias`."
  n_contexts: Contexts predicted.
  r2: Held-out R², against the training rows' mean answer state. When published, that of all contexts.
