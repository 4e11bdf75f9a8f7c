materialized: view
grain: One series of depths or loads at one slot.
key: [study, series, first_cell, slot]
columns:
  study: {type: string, description: The study's name.}
  series: {type: string, description: "Its cells' name, with N for the level."}
  first_cell: {type: string, description: "Its base, unless that is a control."}
  slot: {type: string, description: "`ce` or `pe`."}
  n:
    type: int64
    description: Pairs kept at two or more levels, or carriers in a two-value cell.
  slope_mean: {type: double, description: Mean least-squares change of steered F (`units.measure`) per level.}
  slope_lo: {type: double, description: Its lower bound.}
  slope_hi: {type: double, description: Its upper bound.}
