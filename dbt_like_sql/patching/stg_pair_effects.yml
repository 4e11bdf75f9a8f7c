materialized: ephemeral
grain: One row of `f_cells`, with its anchors and its donor.
key: [pair_id, slot, arm]
columns:
  cell: The cell.
  slot: "`ce` or `pe`."
  arm: The arm.
  pair_id: Pairs that the statistics exclude are kept here.
  carrier: The pair's carrier.
  value_a: The recipient's value.
  value_b: The value that steering aims at.
  donor_cell: The cell whose state was installed.
  donor_value: That state's value.
  f_beh: As in `f_cells`.
  f_act: As in `f_cells`.
  separation: Ceiling minus floor.
  delta_floor: Mean (B score - A score) / 100 under context A.
  delta_patched: The same for the patched answers.
  delta_ceiling: The same under context B.
  delta_shift: Patched minus floor.
  n_draws: Patched answers.
  n_coherent: Of them the coherent ones.
  len_delta: Tokens in context B minus tokens in context A.
  f_gain: As in `f_cells`.
  f_loss: As in `f_cells`.
  separation_b: As in `f_cells`.
  separation_a: As in `f_cells`.
