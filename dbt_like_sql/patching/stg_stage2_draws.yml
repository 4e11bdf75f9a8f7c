materialized: ephemeral
grain: One answer under a single-layer edit.
key: [pair_id, slot, arm, layer, dose, draw]
columns:
  pair_id: The pair whose context A was edited.
  slot: "`ce` or `pe`."
  arm: "`steered` or `shuffled`."
  layer: The edited decoder block, from 0.
  dose: The multiplier of the added vector.
  draw: The draw's number, from 0.
  score_a: Under A's rubric, 0-100.
  score_b: Under B's rubric, 0-100.
  is_coherent: Whether its coherence score is above the threshold.
  delta: (B score - A score) / 100. Null if it is incoherent or lacks either score.
