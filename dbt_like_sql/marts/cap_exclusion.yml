materialized: view
grain: One unit without the answers that hit the cap, and the triggers that this sets off.
key: [study, cell, slot]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  full_n: {type: int64, description: "The unit's n in `units`."}
  full_mean: {type: double, description: Its steered mean there.}
  full_verdict: {type: string, description: Its causal verdict there.}
  n: {type: int64, description: Its n without cap hits.}
  steered_mean: {type: double, description: Its steered mean F (`units.measure`) without cap hits.}
  steered_lo: {type: double, description: Its lower bound.}
  steered_hi: {type: double, description: Its upper bound.}
  p_holm: {type: double, description: Adjusted over the family's units that are still testable.}
  causal_verdict: {type: string, description: The verdict that follows.}
  quadrant: {type: string, description: With the same probe.}
  f_act_steered_mean: {type: double, description: Mean F_act without cap hits.}
  sign_flips: {type: bool, description: The two steered means have opposite signs.}
  verdict_changes: {type: bool, description: The two causal verdicts differ.}
  leaves_interval: {type: bool, description: "This mean lies outside the interval in `units`."}
  quadrant_changes: {type: bool, description: The two quadrants differ.}
  escalates:
    type: bool
    description: Any trigger but a flip whose interval in `units` holds zero.
