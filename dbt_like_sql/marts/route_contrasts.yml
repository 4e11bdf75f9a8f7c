materialized: view
grain: One variant of a route at one slot, against the route's reference cell.
key: [study, cell, slot]
columns:
  study: {type: string, description: The study's name.}
  route: {type: string, description: The route.}
  cell: {type: string, description: The variant.}
  reference: {type: string, description: The route's first cell without a base.}
  slot: {type: string, description: "`ce` or `pe`."}
  n_carriers:
    type: int64
    description: Carriers with a kept pair in either cell. 0 if one has none.
  steered_mean: {type: double, description: The variant's mean F (`units.measure`) over its kept pairs.}
  reference_mean: {type: double, description: The reference's.}
  difference_mean: {type: double, description: Variant minus reference. Carriers are resampled.}
  difference_lo: {type: double, description: Its lower bound.}
  difference_hi: {type: double, description: Its upper bound.}
