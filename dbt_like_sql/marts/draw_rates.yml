materialized: view
grain: One cell's anchors, or one block of its grid, with counts of cap hits and audit flags.
key: [study, cell, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce`, `pe`, or `none` for anchors."}
  arm: {type: string, description: "The arm, or `anchors`."}
  base_cap: {type: int64, description: "In tokens. The study's own cap, if that is lower."}
  raised_cap: {type: int64, description: The study's own cap.}
  n_draws: {type: int64, description: Answers.}
  n_hit_base_cap: {type: int64, description: Those that the base cap would have cut off.}
  n_hit_raised_cap: {type: int64, description: Those that were cut off.}
  n_empty: {type: int64, description: Those that are only whitespace.}
  n_script: {type: int64, description: Those with too many letters that are in an unexpected script.}
  n_repetition: {type: int64, description: Those that repeat themselves.}
  n_think_tag: {type: int64, description: Those with a think tag.}
  n_flagged: {type: int64, description: Those with any of the four flags.}
