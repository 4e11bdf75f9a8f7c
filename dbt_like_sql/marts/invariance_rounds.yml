materialized: view
grain: One operation in one adaptive round, on the train split.
key: [study, round, operation]
columns:
  study: {type: string, description: The study's name.}
  round: {type: int64, description: From 1.}
  family: {type: string, description: "`character`, `letter`, `semantic` or `philosophical`."}
  source:
    type: string
    description: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
  operation:
    type: string
    description: "The kind of edit within the source, which the policy weights."
  weight: {type: double, description: With which it was drawn in this round.}
  n_pairs: {type: int64, description: Its valid pairs in this round.}
  n_reversals: {type: int64, description: Its clean reversals.}
