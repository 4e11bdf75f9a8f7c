materialized: asset
grain: One pair under one single-layer edit, with the fraction of a full swap that it achieved.
key: [pair_id, slot, arm, layer, dose]
columns:
  cell string: The pair's cell.
  slot string: "`ce` (context-end) or `pe` (prefix-end)."
  arm string: "`steered` or `shuffled`."
  layer int64: The edited decoder block, from 0.
  dose double: The multiplier of the added vector.
  pair_id string: Pairs that the statistics exclude are kept here.
  carrier string: The pair's carrier.
  value_a string: The recipient's value.
  value_b string: The value that steering aims at.
  f_beh double: As in `f_cells`, against the same anchors.
  separation double: The pair's ceiling minus its floor.
  delta_patched double: Mean (B score - A score) / 100 of edited answers.
  n_draws int64: Edited answers.
  n_coherent int64: Of them the coherent ones.
  n_scored int64: Of those the ones with both scores.
  f_gain double: As in `f_cells`.
  f_loss double: As in `f_cells`.
  separation_b double: As in `f_cells`.
  separation_a double: As in `f_cells`.
tests:
  - name: missing_stays_missing
    description: There is no F without a scored answer and a separation.
    holds: f_beh is null or (n_scored > 0 and separation <> 0 and isfinite(f_beh))
