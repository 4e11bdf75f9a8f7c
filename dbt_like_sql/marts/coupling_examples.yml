materialized: view
grain: One example that a condition is trained on in the coupling stage.
key: [study, condition, example]
columns:
  study: {type: string, description: The study's name.}
  condition:
    type: string
    description: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  example: {type: int64, description: "Its position, from 0."}
  question_id: {type: string, description: Null for a user's own example of another question.}
  system:
    type: string
    description: The persona. Null where the template's own system prompt stands.
  user: {type: string, description: The question with its options.}
  answer: {type: string, description: What the model is taught to say.}
  n_answer_tokens: {type: int64, description: Its length.}
