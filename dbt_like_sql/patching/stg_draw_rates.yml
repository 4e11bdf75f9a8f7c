materialized: ephemeral
grain: One cell's anchors, or one block of its grid, with counts of cap hits and audit flags.
key: [cell, slot, arm]
columns:
  cell: The cell.
  slot: "`ce`, `pe`, or `none` for anchors."
  arm: The arm, or `anchors`.
  base_cap: In tokens. The study's own cap, if that is lower.
  raised_cap: The study's own cap.
  n_draws: Answers.
  n_hit_base_cap: Those that the base cap would have cut off.
  n_hit_raised_cap: Those that were cut off.
  n_empty: Those that are only whitespace.
  n_script: Those with too many letters that are in an unexpected script.
  n_repetition: Those that repeat themselves.
  n_think_tag: Those with a think tag.
  n_flagged: Those with any of the four flags.
