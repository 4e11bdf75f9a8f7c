materialized: view
grain: The primary contrast of one of two ladders, on the rungs that both have.
key: [study, other_study, model, estimand]
columns:
  study: {type: string, description: The study's name.}
  other_study: {type: string, description: The ladder that it is compared with.}
  model: {type: string, description: "The study, and after it the model."}
  estimand: {type: string, description: "`all` answers, or the `coh`erent ones."}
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
