materialized: view
grain: One value of a cell and stage that hit the base cap too often.
key: [study, stage, cell, value]
columns:
  study: {type: string, description: The study's name.}
  stage: {type: string, description: "`anchors` or `grid`."}
  cell: {type: string, description: The cell.}
  value: {type: string, description: That of the context that was answered.}
  n_draws: {type: int64, description: Answers.}
  n_hit_base_cap: {type: int64, description: Those that the base cap would have cut off.}
  n_hit_raised_cap: {type: int64, description: Those that the raised cap still cut off.}
  raised_share: {type: double, description: Their share of all the answers.}
