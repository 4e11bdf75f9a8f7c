materialized: view
grain: One cell, slot and arm, with how far its patches harm the answers' form.
key: [study, cell, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: The arm.}
  is_control: {type: bool, description: "Whether the cell is a control, whose only read this is."}
  n: {type: int64, description: "Pairs behind the row, or carriers in a two-value cell."}
  anchor_incoherence: {type: double, description: The anchors' incoherent share.}
  excess_incoherence_mean: {type: double, description: "The patched answers' share, less that."}
  excess_incoherence_lo: {type: double, description: Its lower bound.}
  excess_incoherence_hi: {type: double, description: Its upper bound.}
  excess_flagged_mean: {type: double, description: The same for the share that an audit flags.}
  excess_flagged_lo: {type: double, description: Its lower bound.}
  excess_flagged_hi: {type: double, description: Its upper bound.}
  excess_tokens_mean: {type: double, description: The same for the answers' length.}
