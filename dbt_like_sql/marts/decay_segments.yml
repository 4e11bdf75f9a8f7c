materialized: asset
grain: One quartile of one answer, under one rung's rubric.
key: [model, rung, rollout_id, segment]
columns:
  model: {type: string, description: The model that gave the answers.}
  rung: {type: string, description: The rung.}
  slot: {type: string, description: Null for the unpatched arms.}
  arm: {type: string, description: "`steered`, `ceiling` (prompted) or `floor` (plain)."}
  carrier: {type: string, description: The carrier.}
  rollout_id: {type: string, description: The answer. A plain one repeats under every rung.}
  segment: {type: int64, description: "The quartile, from 1 to 4."}
  score: {type: double, description: "The quartile's persona score, from 0 to 1."}
  whole_score: {type: double, description: The whole answer's.}
  coherence: {type: double, description: "The whole answer's coherence, from 0 to 100."}
  n_tokens: {type: int64, description: In the quartile.}
  cap_hit: {type: bool, description: Whether the cap cut the answer off.}
  text: {type: string, description: The quartile.}
  missing_reason: {type: string, description: Why there is no score.}
  reasoning: {type: string, description: What the judge gave as its grounds.}
tests:
  - name: scores_in_range
    description: A score lies between 0 and 1.
    holds: score is null or score between 0 and 1
