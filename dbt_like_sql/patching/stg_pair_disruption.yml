materialized: ephemeral
grain: One pair, slot and arm, with its answers' form against that of its anchors.
key: [pair_id, slot, arm]
columns:
  cell: The cell, which may be a control.
  slot: "`ce` or `pe`."
  arm: The arm.
  pair_id: The pair.
  carrier: The pair's carrier.
  anchor_incoherence: The incoherent share of its floor and ceiling.
  excess_incoherence: That of the patched answers, less it.
  excess_flagged: The same difference in the share that an audit flags.
  excess_tokens: The same difference in mean length.
