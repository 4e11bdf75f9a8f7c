materialized: ephemeral
grain: One patched answer.
key: [pair_id, slot, arm, draw]
columns:
  pair_id: The pair whose context A was patched.
  slot: "`ce` or `pe`."
  arm: Whose state was installed.
  draw: The draw's number, from 0.
  score_a: Under A's rubric, 0-100.
  score_b: Under B's rubric, 0-100.
  is_coherent: Whether its coherence score is above the threshold.
  delta: (B score - A score) / 100. Null if it is incoherent or lacks either score.
