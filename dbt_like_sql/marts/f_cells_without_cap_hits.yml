materialized: view
grain: One row of `f_cells`, with no cap hit among its patched answers or its anchors.
key: [study, pair_id, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: The arm.}
  pair_id: {type: string, description: The pair.}
  carrier: {type: string, description: The pair's carrier.}
  f_beh:
    type: double
    description: Null if the patched answers, the floor or the ceiling have none left.
  f_act: {type: double, description: The same fraction in answer states at the read layer.}
  separation: {type: double, description: "Ceiling minus floor, of the anchors that are left."}
  n_draws: {type: int64, description: "Patched answers, cap hits included."}
  n_coherent: {type: int64, description: Of them the coherent ones.}
  n_scored: {type: int64, description: Of those the ones with both scores and no cap hit.}
  f_gain: {type: double, description: "As in `f_cells`."}
  f_loss: {type: double, description: "As in `f_cells`."}
  separation_b: {type: double, description: "As in `f_cells`."}
  separation_a: {type: double, description: "As in `f_cells`."}
