materialized: view
grain: One direction and slot that two ladders both tested.
key: [study, other_study, direction, slot]
columns:
  study: {type: string, description: The study's name.}
  other_study: {type: string, description: The ladder that it is compared with.}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  steered_mean: {type: double, description: F_target in this study.}
  other_steered_mean: {type: double, description: In the other.}
  verdict: {type: string, description: In this study.}
  other_verdict: {type: string, description: In the other.}
  gap:
    type: double
    description: "The steered interval's lower end, less the higher null's upper end."
  other_gap: {type: double, description: In the other.}
  n_carriers: {type: int64, description: Those that both have.}
  difference_mean: {type: double, description: "This less the other, paired by carrier."}
  difference_lo: {type: double, description: The lower end of its interval.}
  difference_hi: {type: double, description: The upper end.}
