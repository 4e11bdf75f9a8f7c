materialized: ephemeral
grain: One pair, with each rubric's mean score over the unpatched answers that count.
key: [pair_id]
columns:
  pair_id: The pair.
  a_floor: Under A's rubric, of the answers to context A, 0-100.
  b_floor: Under B's rubric, of the same answers.
  a_ceiling: Under A's rubric, of the answers to context B.
  b_ceiling: Under B's rubric, of the same answers.
