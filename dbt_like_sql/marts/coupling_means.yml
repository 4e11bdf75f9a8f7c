materialized: view
grain: One condition after one stage, on one split, over its seeds.
key: [study, stage, split, condition]
columns:
  study: {type: string, description: The study's name.}
  stage: {type: string, description: "A stage, or `base` for the model before any."}
  split:
    type: string
    description: "`held_out`, or `full` for all questions, those trained on included."
  condition: {type: string, description: "A condition, or `untrained` at `base`."}
  n_seeds: {type: int64, description: "Null at `base`."}
  n_questions: {type: int64, description: Questions asked.}
  accuracy: {type: double, description: The mean over seeds.}
  lo:
    type: double
    description: The lower end of its interval over questions and seeds. Null with one seed.
  hi: {type: double, description: The upper end.}
  question_lo: {type: double, description: "The lower end over questions alone, clustered by stem."}
  question_hi: {type: double, description: The upper end.}
  seed_lo: {type: double, description: The lower end over seeds alone. Null with one seed.}
  seed_hi: {type: double, description: The upper end.}
  label_mass:
    type: double
    description: The labels' mean share of the whole next-token distribution.
tests:
  - name: interval_holds_estimate
    description: An interval holds its estimate.
    holds: lo is null or accuracy between lo and hi
