materialized: view
grain: One fitted map.
key: [study, layer, fold]
columns:
  study: The study's name.
  layer: The decoder block, from 0.
  fold: The held-out carrier's place among its cell's, sorted as text.
  n_rows: Anchor answers that it was fitted on.
  n_features: The width of a state.
  penalty: The chosen ridge penalty.
  dof: Its effective degrees of freedom.
  is_capped: Whether the published rule alone would have passed its cap on them.
