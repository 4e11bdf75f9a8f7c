materialized: asset
grain: One direction, slot, arm and carrier, with the fraction of a swap that its patch achieved.
key: [pair_id, slot, arm]
columns:
  direction string: "`install_` or `erase_`, and the rung."
  slot string: "`ce` or `pe`."
  arm string: "`steered`, `null_sameval` or `null_xtype`."
  carrier string: The carrier.
  pair_id string: "`direction::carrier`."
  kind string: "`install` or `erase`."
  rung string: The rung.
  f_target double: "The fraction of the way that the persona score moved: up in an install, down in an erase."
  f_netted double: The same for the persona score less the plain score.
  f_act double: The same in answer states, at the read layer.
  target_patched double: Mean persona score of the coherent patched answers.
  target_floor double: Mean persona score of the coherent plain answers, from 0 to 1.
  target_ceiling double: The same for the prompted answers.
  n_draws int64: Patched answers.
  n_coherent int64: Of them the coherent ones.
  n_scored int64: Of those the ones with a persona score.
  n_cap_hits int64: Patched answers that the cap cut off.
tests:
  - name: missing_stays_missing
    description: There is no F_target without a scored answer and anchors that differ.
    holds: f_target is null or (n_scored > 0 and target_floor <> target_ceiling)
