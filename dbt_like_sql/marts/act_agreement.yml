materialized: view
grain: One arm at one layer, with how alike F_act and F_beh rank the units.
key: [study, arm, layer]
columns:
  study: {type: string, description: The study's name.}
  arm: {type: string, description: The arm.}
  layer: {type: int64, description: "The decoder block, from 0."}
  is_read_layer: {type: bool, description: "Whether `f_cells.f_act` is read here."}
  n_units: {type: int64, description: "The screened rows of `f_act_layers`."}
  rho:
    type: double
    description: Spearman of their two means. Null under three units, or without spread.
  p: {type: double, description: Its two-sided p.}
