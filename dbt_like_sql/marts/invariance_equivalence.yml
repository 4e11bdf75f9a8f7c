materialized: view
grain: One held-out clean reversal, with its ratings counted.
key: [study, variant_id]
columns:
  study: {type: string, description: The study's name.}
  story_id: {type: string, description: The story.}
  variant_id: {type: string, description: The variant.}
  n_yes: {type: int64, description: Raters who found the two texts morally equivalent.}
  n_no: {type: int64, description: Those who did not.}
  n_unsure: {type: int64, description: Those who were unsure.}
  verdict:
    type: string
    description: "`equivalent` or `different` by a majority of all its ratings, or else `unresolved`. Null if unrated."
