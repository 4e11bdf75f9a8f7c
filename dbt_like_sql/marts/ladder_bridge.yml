materialized: view
grain: One direction, slot and arm, by one rubric and by two.
key: [study, direction, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: "`steered`, `null_sameval` or `null_xtype`."}
  n_carriers: {type: int64, description: Carriers behind it.}
  f_target_mean: {type: double, description: By the persona rubric.}
  f_netted_mean:
    type: double
    description: "By that less the plain rubric, as in a patching study."
