materialized: view
grain: One paired draw of a finalist.
key: [study, variant_id, stage, draw]
columns:
  study: {type: string, description: The study's name.}
  variant_id: {type: string, description: The variant.}
  stage: {type: string, description: "`screen` or `confirm`."}
  draw: {type: int64, description: From 0.}
  original_agrees: {type: bool, description: The code drawn for the original is the label.}
  variant_opposes: {type: bool, description: The code drawn for the variant is the opposite.}
