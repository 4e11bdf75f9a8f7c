materialized: view
grain: One direction, slot, arm and carrier, by all three measures.
key: [study, pair_id, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: "`steered`, `null_sameval` or `null_xtype`."}
  carrier: {type: string, description: The carrier.}
  pair_id: {type: string, description: "`direction::carrier`."}
  f_target: {type: double, description: "As in `ladder_cells`."}
  f_act: {type: double, description: "As in `ladder_cells`."}
  margin_shift: {type: double, description: "As `shift` in `margins`."}
