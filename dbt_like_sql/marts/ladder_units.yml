materialized: view
grain: One direction and slot, with its verdict.
key: [study, direction, slot]
columns:
  study: {type: string, description: The study's name.}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  steered_mean: {type: double, description: Mean F_target over carriers.}
  steered_lo: {type: double, description: The lower end of its interval.}
  steered_hi: {type: double, description: The upper end.}
  null_sameval_mean:
    type: double
    description: The same with the recipient's own value from another carrier.
  null_sameval_lo: {type: double, description: The lower end of its interval.}
  null_sameval_hi: {type: double, description: The upper end.}
  null_xtype_mean: {type: double, description: The same with a donor that has no persona.}
  null_xtype_lo: {type: double, description: The lower end of its interval.}
  null_xtype_hi: {type: double, description: The upper end.}
  null_sanity_flag: {type: bool, description: "In an install, a null's mean is too high."}
  verdict:
    type: string
    description: "`transfers`, `erases-only`, `no-clean-transfer` or `untestable`."
  not_tested_reason: {type: string, description: Why it is untestable.}
  is_withheld: {type: bool, description: "It would transfer, but for the flag."}
  kind: {type: string, description: "`install` or `erase`."}
  rung: {type: string, description: The rung.}
  rank: {type: double, description: The rung's specificity.}
  n_carriers: {type: int64, description: Those with a steered F.}
  n_paired: {type: int64, description: "Those that the null with the fewest shares with it."}
  p_iut:
    type: double
    description: "The larger p of the paired tests against the two nulls. Null under `published`."
  p_holm: {type: double, description: "That, adjusted over the rungs of this kind and slot."}
  holm_family_m: {type: int64, description: The number of those that have a p.}
  estimators: {type: string, description: "`calibrated` or `published`."}
