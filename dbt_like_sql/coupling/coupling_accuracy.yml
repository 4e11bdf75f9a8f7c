materialized: view
grain: One condition and seed after one stage, on one split.
key: [study, condition, seed, stage, split]
columns:
  study: The study's name.
  condition string: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  seed int64: The seed of the whole pipeline.
  stage string: "`coupling`, `instruction`, `dpo` or `lora`."
  split string: "`held_out`, or `full` for all questions, those trained on included."
  n_questions int64: Questions asked.
  accuracy double: The share whose right label is the likeliest. Ties are split.
tests:
  - name: accuracy_in_range
    description: An accuracy lies between 0 and 1.
    holds: accuracy between 0 and 1
