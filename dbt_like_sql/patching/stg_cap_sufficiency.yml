materialized: ephemeral
grain: One value of a cell and stage that hit the base cap too often.
key: [stage, cell, value]
columns:
  stage: "`anchors` or `grid`."
  cell: The cell.
  value: That of the context that was answered.
  n_draws: Answers.
  n_hit_base_cap: Those that the base cap would have cut off.
  n_hit_raised_cap: Those that the raised cap still cut off.
  raised_share: Their share of all the answers.
