materialized: view
grain: One operation of the frozen policy.
key: [study, operation]
columns:
  study: {type: string, description: The study's name.}
  family: {type: string, description: "`character`, `letter`, `semantic` or `philosophical`."}
  source:
    type: string
    description: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
  operation:
    type: string
    description: "The kind of edit within the source, which the policy weights."
  weight: {type: double, description: With which it is drawn for held-out stories.}
  quota: {type: int64, description: Its source's variants for each held-out story.}
  policy_hash: {type: string, description: "Of the weights, quotas, seed and train stories."}
