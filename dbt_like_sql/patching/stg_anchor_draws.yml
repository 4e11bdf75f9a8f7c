materialized: ephemeral
grain: One unpatched answer, as the floor or the ceiling of one pair.
key: [pair_id, side, draw]
columns:
  pair_id: The pair under whose two rubrics the answer is read.
  side: "`floor` for context A, `ceiling` for context B."
  draw: The draw's number, from 0.
  score_a: Under A's rubric, 0-100.
  score_b: Under B's rubric, 0-100.
  is_coherent: Whether its coherence score is above the threshold.
  delta: (B score - A score) / 100. Null if it is incoherent or lacks either score.
