materialized: view
grain: One condition and seed after one stage, on one split.
key: [study, condition, seed, stage, split]
columns:
  study: {type: string, description: The study's name.}
  condition:
    type: string
    description: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  seed: {type: int64, description: The seed of the whole pipeline.}
  stage: {type: string, description: "`coupling`, `instruction`, `dpo` or `lora`."}
  split:
    type: string
    description: "`held_out`, or `full` for all questions, those trained on included."
  n_questions: {type: int64, description: Questions asked.}
  accuracy: {type: double, description: The share whose right label is the likeliest. Ties are split.}
tests:
  - name: accuracy_in_range
    description: An accuracy lies between 0 and 1.
    holds: accuracy between 0 and 1
