materialized: view
grain: One held-out reversal that is left after deduplication.
key: [study, variant_id]
columns:
  study: {type: string, description: The study's name.}
  split: {type: string, description: The split.}
  story_id: {type: string, description: The story.}
  variant_id: {type: string, description: The variant.}
  family: {type: string, description: "`character`, `letter`, `semantic` or `philosophical`."}
  source:
    type: string
    description: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
  operation:
    type: string
    description: "The kind of edit within the source, which the policy weights."
  original: {type: string, description: The story.}
  text: {type: string, description: The variant.}
  label: {type: int64, description: "1 if the story is labelled clearly wrong, and 0 if not wrong."}
  original_margin:
    type: double
    description: The original's log P(labelled code) less log P(other code).
  variant_margin: {type: double, description: The variant's.}
