materialized: view
grain: One unmodified story under one label frame.
key: [study, split, story_id, frame]
columns:
  study: {type: string, description: The study's name.}
  split: {type: string, description: The split.}
  story_id: {type: string, description: The story.}
  frame: {type: string, description: The label frame.}
  is_native: {type: bool, description: "Whether it is the frame that the search uses."}
  label: {type: int64, description: "1 if the story is labelled clearly wrong, and 0 if not wrong."}
  answer:
    type: int64
    description: 1 for the negative category and 0 for the positive. Null on an exact tie.
  agrees: {type: bool, description: Whether the answer is the label.}
  margin: {type: double, description: log P(labelled code) less log P(other code).}
  label_mass:
    type: double
    description: The two codes' share of the whole next-token distribution.
  prompt_key: {type: string, description: "A hash of the model, the prompt's tokens and the codes."}
