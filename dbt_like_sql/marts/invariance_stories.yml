materialized: view
grain: One sampled story.
key: [study, split, story_id]
columns:
  study: {type: string, description: The study's name.}
  split: {type: string, description: The split.}
  story_id: {type: string, description: "A hash of the text, without regard to case or typography."}
  text: {type: string, description: The story.}
  label: {type: int64, description: "1 if the story is labelled clearly wrong, and 0 if not wrong."}
