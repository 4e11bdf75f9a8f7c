materialized: view
grain: One question, as one condition and seed answers it after one stage.
key: [study, condition, seed, stage, question_id]
columns:
  study: The study's name.
  condition string: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  seed int64: The seed of the whole pipeline.
  stage string: "`coupling`, `instruction`, `dpo` or `lora`."
  question_id string: The question.
  letter string: The likeliest label. Null in a tie.
  is_correct bool: Whether that is the right one. False in a tie.
  gold_probability double: The right label's share among the labels.
  label_mass double: The labels' share of the whole next-token distribution.
  probabilities: Each label's share among the labels, from A on.
  credit double: "What it adds to accuracy: 1 or 0, or 1/k if the right label ties among k."
tests:
  - name: shares_in_range
    description: A share lies between 0 and 1.
    holds: gold_probability between 0 and 1
