materialized: view
grain: One cell, slot and arm at one layer, over its separated pairs that have both fractions.
key: [study, cell, slot, arm, layer]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: The arm.}
  layer: {type: int64, description: "The decoder block, from 0."}
  is_read_layer: {type: bool, description: "Whether `f_cells.f_act` is read here."}
  n_pairs: {type: int64, description: Those pairs.}
  f_act_mean: {type: double, description: Their mean F_act at this layer.}
  f_beh_mean: {type: double, description: Their mean F_beh.}
  is_screened:
    type: bool
    description: Whether they are enough, and vary in both, to enter `act_agreement`.
