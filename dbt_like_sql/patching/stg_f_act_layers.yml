materialized: ephemeral
grain: One cell, slot and arm at one layer, over its separated pairs that have both fractions.
key: [cell, slot, arm, layer]
columns:
  cell: The cell.
  slot: "`ce` or `pe`."
  arm: The arm.
  layer: The decoder block, from 0.
  is_read_layer: Whether `f_cells.f_act` is read here.
  n_pairs: Those pairs.
  f_act_mean: Their mean F_act at this layer.
  f_beh_mean: Their mean F_beh.
  is_screened: Whether they are enough, and vary in both, to enter `act_agreement`.
