materialized: view
grain: One answer under one rubric and judge.
key: [study, rollout_id, rubric_id, judge]
columns:
  study: The study's name.
  rollout_id: The answer.
  rubric_id: The rubric.
  rubric_kind: "`value`, `conflict`, `query` or `coherence`."
  judge: The judge.
  score: From 0 to 100. Null if there is none.
  missing_reason: Why there is none.
  transport: "`rules`, `local`, `sync` or `batch`."
  reasoning: What the judge gave as its grounds.
  cell: The answer's cell.
  slot: Its slot. Null for anchors.
  arm: Its arm. Null for anchors.
