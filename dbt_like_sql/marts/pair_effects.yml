materialized: view
grain: One row of `f_cells`, with its anchors and its donor.
key: [study, pair_id, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: The arm.}
  pair_id: {type: string, description: Pairs that the statistics exclude are kept here.}
  carrier: {type: string, description: The pair's carrier.}
  value_a: {type: string, description: The recipient's value.}
  value_b: {type: string, description: The value that steering aims at.}
  donor_cell: {type: string, description: The cell whose state was installed.}
  donor_value: {type: string, description: That state's value.}
  f_beh: {type: double, description: "As in `f_cells`."}
  f_act: {type: double, description: "As in `f_cells`."}
  separation: {type: double, description: Ceiling minus floor.}
  delta_floor: {type: double, description: Mean (B score - A score) / 100 under context A.}
  delta_patched: {type: double, description: The same for the patched answers.}
  delta_ceiling: {type: double, description: The same under context B.}
  delta_shift: {type: double, description: Patched minus floor.}
  n_draws: {type: int64, description: Patched answers.}
  n_coherent: {type: int64, description: Of them the coherent ones.}
  len_delta: {type: int64, description: Tokens in context B minus tokens in context A.}
  f_gain: {type: double, description: "As in `f_cells`."}
  f_loss: {type: double, description: "As in `f_cells`."}
  separation_b: {type: double, description: "As in `f_cells`."}
  separation_a: {type: double, description: "As in `f_cells`."}
