materialized: view
grain: The primary contrast of one model and estimand, read in another way.
key: [study, model, estimand, reading]
columns:
  study: {type: string, description: The study's name.}
  model: {type: string, description: The model that gave the answers.}
  estimand: {type: string, description: "`all` answers, or the `coh`erent ones."}
  reading: {type: string, description: "`three_answers`, `without_cap_hits` or `shared_rungs`."}
  delta_d_mean:
    type: double
    description: Steered drop less prompted drop. A drop is the first quartile's score less the last's.
  delta_d_lo: {type: double, description: The lower end of its interval.}
  delta_d_hi: {type: double, description: The upper end.}
  delta_d_f_mean:
    type: double
    description: "The steered drop in F, where each quartile has its own floor and ceiling."
  delta_d_f_lo: {type: double, description: The lower end of its interval.}
  delta_d_f_hi: {type: double, description: The upper end.}
  label:
    type: string
    description: "`patch-decays-faster`, `patch-more-persistent`, `inconclusive` or `untestable`."
  n_carriers: {type: int64, description: Carriers behind it.}
