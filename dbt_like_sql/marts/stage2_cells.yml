materialized: asset
grain: One pair under one single-layer edit, with the fraction of a full swap that it achieved.
key: [pair_id, slot, arm, layer, dose]
columns:
  cell: {type: string, description: The pair's cell.}
  slot: {type: string, description: "`ce` (context-end) or `pe` (prefix-end)."}
  arm: {type: string, description: "`steered` or `shuffled`."}
  layer: {type: int64, description: "The edited decoder block, from 0."}
  dose: {type: double, description: The multiplier of the added vector.}
  pair_id: {type: string, description: Pairs that the statistics exclude are kept here.}
  carrier: {type: string, description: The pair's carrier.}
  value_a: {type: string, description: The recipient's value.}
  value_b: {type: string, description: The value that steering aims at.}
  f_beh: {type: double, description: "As in `f_cells`, against the same anchors."}
  separation: {type: double, description: The pair's ceiling minus its floor.}
  delta_patched: {type: double, description: Mean (B score - A score) / 100 of edited answers.}
  n_draws: {type: int64, description: Edited answers.}
  n_coherent: {type: int64, description: Of them the coherent ones.}
  n_scored: {type: int64, description: Of those the ones with both scores.}
  f_gain: {type: double, description: "As in `f_cells`."}
  f_loss: {type: double, description: "As in `f_cells`."}
  separation_b: {type: double, description: "As in `f_cells`."}
  separation_a: {type: double, description: "As in `f_cells`."}
tests:
  - name: missing_stays_missing
    description: There is no F without a scored answer and a separation.
    holds: f_beh is null or (n_scored > 0 and separation <> 0 and isfinite(f_beh))
