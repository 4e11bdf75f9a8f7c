materialized: view
grain: One rung and slot, with how much more a patch erases than it installs.
key: [study, rung, slot]
columns:
  study: {type: string, description: The study's name.}
  rung: {type: string, description: The rung.}
  slot: {type: string, description: "`ce` or `pe`."}
  n_carriers: {type: int64, description: Carriers behind it.}
  difference_mean:
    type: double
    description: "Steered erase less steered install F_target, paired by carrier."
  difference_lo: {type: double, description: The lower end of its interval.}
  difference_hi: {type: double, description: The upper end.}
