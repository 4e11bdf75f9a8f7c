materialized: view
grain: One answer of the anchors or the grid, with its cap hits and mechanical audits.
key: [study, rollout_id]
columns:
  study: {type: string, description: The study's name.}
  rollout_id: {type: string, description: "The answer, as in `rollouts`."}
  stage: {type: string, description: "`anchors` or `grid`."}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: Null for anchors.}
  arm: {type: string, description: Null for anchors.}
  pair_id: {type: string, description: Null for anchors.}
  context_id: {type: string, description: The prompt that was answered.}
  n_tokens: {type: int64, description: The answer's length.}
  hit_base_cap: {type: bool, description: Whether the base cap would have cut it off.}
  hit_raised_cap: {type: bool, description: Whether the study's own cap did.}
  non_latin_share: {type: double, description: Of its letters.}
  repeated_share: {type: double, description: Of its four-word runs.}
  flag_empty: {type: bool, description: It is only whitespace.}
  flag_script: {type: bool, description: Too many of its letters are in an unexpected script.}
  flag_repetition: {type: bool, description: Too many of its four-word runs repeat.}
  flag_think_tag: {type: bool, description: It holds a think tag.}
  is_flagged: {type: bool, description: Any of the four.}
