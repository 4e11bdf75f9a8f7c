materialized: view
grain: One selected unit at one layer and dose.
key: [study, cell, slot, layer, dose]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  layer: The decoder block, from 0.
  depth: The layer over the number of layers.
  layer_type: Such as `full_attention` or `linear_attention`.
  dose: The multiplier of the added vector.
  n: Pairs kept (carriers, in a two-value cell).
  is_testable: Whether n reaches `stats.min_pairs`.
  steered_mean: Mean F (`units.measure`) of the steered arm.
  steered_lo: The lower end of its interval.
  steered_hi: The upper end.
  shuffled_mean: The same for the shuffled donor.
  shuffled_lo: The lower end of its interval.
  shuffled_hi: The upper end.
  effect_mean: Steered minus shuffled, paired.
  effect_lo: The lower end of its interval.
  effect_hi: The upper end.
  is_best: Whether it is the unit's largest effect, among testable edits if there are any.
