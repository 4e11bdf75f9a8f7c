materialized: view
grain: Two conditions after one stage, on one split, paired by question and by seed.
key: [study, stage, split, condition, other_condition]
columns:
  study: {type: string, description: The study's name.}
  stage: {type: string, description: "`coupling`, `instruction`, `dpo` or `lora`."}
  split:
    type: string
    description: "`held_out`, or `full` for all questions, those trained on included."
  condition:
    type: string
    description: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  other_condition: {type: string, description: A later one of the study's conditions.}
  difference: {type: double, description: The first one's accuracy less the other's.}
  lo:
    type: double
    description: The lower end of its interval over questions and seeds. Null with one seed.
  hi: {type: double, description: The upper end.}
  question_lo: {type: double, description: "The lower end over questions alone, clustered by stem."}
  question_hi: {type: double, description: The upper end.}
  seed_lo: {type: double, description: The lower end over seeds alone. Null with one seed.}
  seed_hi: {type: double, description: The upper end.}
tests:
  - name: interval_holds_estimate
    description: An interval holds its estimate.
    holds: lo is null or difference between lo and hi
