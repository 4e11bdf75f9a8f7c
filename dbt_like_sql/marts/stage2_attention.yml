materialized: view
grain: One selected unit at one dose, at full against linear attention.
key: [study, cell, slot, dose]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  dose: The multiplier of the added vector.
  full_layers: The edited full-attention layers.
  linear_layers: For each, the nearest edited linear-attention layer.
  n: Pairs (carriers, in a two-value cell) kept at both layers of a couple.
  is_testable: Whether n reaches `stats.min_pairs`.
  full_mean: Steered minus shuffled F (`units.measure`) at the full-attention layers.
  linear_mean: The same at their linear-attention partners.
  contrast_mean: Full minus linear.
  contrast_lo: The lower end of its interval.
  contrast_hi: The upper end.
