materialized: view
grain: One predicted shift against one arm's realised shift, in one cell and layer.
key: [study, cell, layer, arm, predictor]
columns:
  study: The study's name.
  cell: The cell, or `(all)` for all together.
  layer: The decoder block, from 0.
  arm: The arm whose context-end patch realised the shift.
  predictor: "`map`, `identity` (the context shift itself) or `full_swap`."
  n_cells: Cells with a cosine.
  n_pairs: Pairs with a cosine.
  cosine: The mean over pairs, and then over cells.
  deranged_lo: The lower end of the band with another carrier's prediction. Steered map only.
  deranged_hi: The upper end.
  refit_min: The least cosine of maps fitted to permuted contexts. Only at the refit layers.
  refit_max: The greatest.
