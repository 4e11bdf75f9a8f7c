materialized: view
grain: One unit, on its kept pairs whose two contexts are about equally long.
key: [study, cell, slot]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  full_n: {type: int64, description: "The unit's n in `units`."}
  full_mean: {type: double, description: Its steered mean there.}
  full_verdict: {type: string, description: Its causal verdict there.}
  n: {type: int64, description: Its n on matched pairs.}
  steered_mean: {type: double, description: Its steered mean F (`units.measure`) on matched pairs.}
  steered_lo: {type: double, description: Its lower bound.}
  steered_hi: {type: double, description: Its upper bound.}
  p_holm: {type: double, description: Adjusted over the family's units that are still testable.}
  causal_verdict: {type: string, description: The verdict that follows.}
  len_delta_rho:
    type: double
    description: Spearman of len_delta with steered F (`units.measure`), over all kept pairs.
  len_delta_p: {type: double, description: Its two-sided p.}
