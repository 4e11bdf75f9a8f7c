materialized: view
grain: One condition's coupling data, in sum.
key: [study, condition]
columns:
  study: {type: string, description: The study's name.}
  condition:
    type: string
    description: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  n_examples: {type: int64, description: Examples.}
  n_questions: {type: int64, description: Different questions among them.}
  n_personas: {type: int64, description: Different system prompts.}
  mean_answer_tokens: {type: double, description: The answers' mean length.}
