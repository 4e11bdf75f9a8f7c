materialized: view
grain: One cross-type donor under one rung's rubric.
key: [study, rung, context_id]
columns:
  study: {type: string, description: The study's name.}
  rung: {type: string, description: The rung.}
  context_id: {type: string, description: The donor.}
  n_scored: {type: int64, description: Its unpatched answers with a score.}
  mean_score: {type: double, description: From 0 to 100.}
  passed: {type: bool, description: It may serve this rung.}
