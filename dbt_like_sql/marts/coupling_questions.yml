materialized: view
grain: One question of a coupling study.
key: [study, question_id]
columns:
  study: {type: string, description: The study's name.}
  question_id: {type: string, description: "As given, or made from its text and options."}
  stem_id: {type: string, description: "Shared by questions with one stem, and by near duplicates."}
  split: {type: string, description: "`train` or `held_out`."}
  question: {type: string, description: Its stem.}
  options: "Its options, which are lettered in this order."
  gold: {type: int64, description: "The position of the right option, from 0."}
tests:
  - name: gold_is_an_option
    description: The right answer is among the options.
    holds: gold between 0 and len(options) - 1
