materialized: view
grain: One null arm of a unit, on the kept pairs that have one kind of donor.
key: [study, cell, slot, arm, donor]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: "`shuffled` or `crosstype`."}
  donor: {type: string, description: "The donor's value if shuffled, and its cell if cross-type."}
  n: {type: int64, description: "Pairs behind the row, or carriers in a two-value cell."}
  f_beh_mean: {type: double, description: Mean F_beh.}
  f_beh_lo: {type: double, description: Its lower bound.}
  f_beh_hi: {type: double, description: Its upper bound.}
  pooled_excludes_zero: {type: bool, description: Whether the whole arm's interval of the tested F does.}
  f_gain_mean: {type: double, description: Mean F_gain. Null under the published estimators.}
  f_gain_lo: {type: double, description: Its lower bound.}
  f_gain_hi: {type: double, description: Its upper bound.}
