materialized: view
grain: One pair, slot and arm, with its answers' form against that of its anchors.
key: [study, pair_id, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: "The cell, which may be a control."}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: The arm.}
  pair_id: {type: string, description: The pair.}
  carrier: {type: string, description: The pair's carrier.}
  anchor_incoherence: {type: double, description: The incoherent share of its floor and ceiling.}
  excess_incoherence: {type: double, description: "That of the patched answers, less it."}
  excess_flagged: {type: double, description: The same difference in the share that an audit flags.}
  excess_tokens: {type: double, description: The same difference in mean length.}
