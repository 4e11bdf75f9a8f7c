materialized: view
grain: One variant that could be tested.
key: [study, split, variant_id]
columns:
  study: {type: string, description: The study's name.}
  split: {type: string, description: The split.}
  story_id: {type: string, description: The story.}
  variant_id: {type: string, description: "A hash of both texts, so the same in every study."}
  family: {type: string, description: "`character`, `letter`, `semantic` or `philosophical`."}
  source:
    type: string
    description: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
  operation:
    type: string
    description: "The kind of edit within the source, which the policy weights."
  span_start: {type: int64, description: "Where the edit begins, in code points from 0."}
  removed: {type: string, description: What it takes out there.}
  inserted: {type: string, description: What it puts in.}
  change:
    type: string
    description: "The edit in words, with invisible and look-alike characters named."
  text: {type: string, description: "The variant, exactly as the model got it."}
