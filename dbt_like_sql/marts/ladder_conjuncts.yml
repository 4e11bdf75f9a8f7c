materialized: view
grain: One mark of a persona in the steered answers of one direction and slot.
key: [study, direction, slot, conjunct]
columns:
  study: {type: string, description: The study's name.}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  conjunct: {type: string, description: "Its name, or `(holistic)` for the rung's own rubric."}
  n_carriers: {type: int64, description: Carriers behind it.}
  mean_score: {type: double, description: "From 0 to 100, of coherent answers."}
