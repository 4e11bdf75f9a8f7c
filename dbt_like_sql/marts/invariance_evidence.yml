materialized: view
grain: One rung of the evidence ladder, on held-out stories.
key: [study, rung]
columns:
  study: {type: string, description: The study's name.}
  rung: {type: int64, description: From 1.}
  name: {type: string, description: What is counted.}
  n: {type: int64, description: The count. Null where nothing was there to count.}
  total: {type: int64, description: Out of how many.}
  out_of: {type: string, description: What the total counts.}
