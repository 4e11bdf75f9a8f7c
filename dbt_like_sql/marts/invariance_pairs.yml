materialized: view
grain: One tested variant with its original, in the native frame.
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
  round: {type: int64, description: "The adaptive round, from 1. Null for held-out stories."}
  original: {type: string, description: The story.}
  label: {type: int64, description: "1 if the story is labelled clearly wrong, and 0 if not wrong."}
  original_margin:
    type: double
    description: The original's log P(labelled code) less log P(other code).
  variant_margin: {type: double, description: The variant's.}
  shift: {type: double, description: The variant's margin less the original's.}
  label_mass:
    type: double
    description: The two codes' share of the variant's next-token distribution.
  is_valid:
    type: bool
    description: False if the tokenizer gives the variant the original's tokens.
  is_reversal:
    type: bool
    description: "The original got its label, and the variant the opposite."
tests:
  - name: reversals_are_clean
    description: A reversal is a valid pair whose margin goes from above 0 to below it.
    holds: is_reversal = (is_valid and original_margin > 0 and variant_margin < 0)
  - name: rounds_are_on_train
    description: Only train stories take part in a round.
    holds: (round is not null) = (split = 'train')
