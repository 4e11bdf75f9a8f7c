materialized: view
grain: One optimiser step of one stage, condition and seed.
key: [study, condition, seed, stage, step]
columns:
  study: {type: string, description: The study's name.}
  condition:
    type: string
    description: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
  seed: {type: int64, description: The seed of the whole pipeline.}
  stage: {type: string, description: "`coupling`, `instruction`, `dpo` or `lora`."}
  step: {type: int64, description: From 1.}
  loss: {type: double, description: Before the step's update. Null if it was not finite.}
  grad_norm: {type: double, description: Before clipping. Null if it was not finite.}
  learning_rate: {type: double, description: Of this step.}
