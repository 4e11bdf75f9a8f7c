materialized: view
grain: One probe at one layer.
key: [study, cell, slot, value_pair, layer]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  value_pair: "`value_a-value_b`, or `mean` for the mean over value-pairs."
  layer: The decoder block, from 0.
  auc: Held-out AUC, leaving out one carrier at a time.
  null_lo: The lower end of this layer's permutation band. Only for `mean`.
  null_hi: Its upper end.
