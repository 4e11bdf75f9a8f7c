materialized: asset
grain: One direction, slot, arm and carrier, with the fraction of a swap that its patch achieved.
key: [pair_id, slot, arm]
columns:
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: "`steered`, `null_sameval` or `null_xtype`."}
  carrier: {type: string, description: The carrier.}
  pair_id: {type: string, description: "`direction::carrier`."}
  kind: {type: string, description: "`install` or `erase`."}
  rung: {type: string, description: The rung.}
  f_target:
    type: double
    description: "The fraction of the way that the persona score moved: up in an install, down in an erase."
  f_netted: {type: double, description: The same for the persona score less the plain score.}
  f_act: {type: double, description: "The same in answer states, at the read layer."}
  target_patched: {type: double, description: Mean persona score of the coherent patched answers.}
  target_floor:
    type: double
    description: "Mean persona score of the coherent plain answers, from 0 to 1."
  target_ceiling: {type: double, description: The same for the prompted answers.}
  n_draws: {type: int64, description: Patched answers.}
  n_coherent: {type: int64, description: Of them the coherent ones.}
  n_scored: {type: int64, description: Of those the ones with a persona score.}
  n_cap_hits: {type: int64, description: Patched answers that the cap cut off.}
tests:
  - name: missing_stays_missing
    description: There is no F_target without a scored answer and anchors that differ.
    holds: f_target is null or (n_scored > 0 and target_floor <> target_ceiling)
