materialized: asset
grain: One quartile of one answer, under one rung's rubric.
key: [model, rung, rollout_id, segment]
columns:
  model string: The model that gave the answers.
  rung string: The rung.
  slot string: Null for the unpatched arms.
  arm string: "`steered`, `ceiling` (prompted) or `floor` (plain)."
  carrier string: The carrier.
  rollout_id string: The answer. A plain one repeats under every rung.
  segment int64: The quartile, from 1 to 4.
  score double: The quartile's persona score, from 0 to 1.
  whole_score double: The whole answer's.
  coherence double: The whole answer's coherence, from 0 to 100.
  n_tokens int64: In the quartile.
  cap_hit bool: Whether the cap cut the answer off.
  text string: The quartile.
  missing_reason string: Why there is no score.
  reasoning string: What the judge gave as its grounds.
tests:
  - name: scores_in_range
    description: A score lies between 0 and 1.
    holds: score is null or score between 0 and 1
