materialized: view
grain: One model, estimand and scope, with how much faster the patched persona fades.
key: [study, model, estimand, scope]
columns:
  study: {type: string, description: The study's name.}
  model: {type: string, description: The model that gave the answers.}
  estimand: {type: string, description: "`all` answers, or the `coh`erent ones."}
  scope:
    type: string
    description: "`primary` pools rungs at context-end. The others are one install each, with `|pe` at prefix-end."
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
    description: "`patch-decays-faster`, `patch-more-persistent`, `inconclusive` or `untestable`. Only for `primary`."
  model_verdict:
    type: string
    description: "The label of both estimands, or `unresolved` if they differ."
  q1_gap_mean: {type: double, description: Steered less prompted score in the first quartile.}
  q1_gap_lo: {type: double, description: The lower end of its interval.}
  q1_gap_hi: {type: double, description: The upper end.}
  n_carriers: {type: int64, description: Carriers behind it.}
  not_tested_reason: {type: string, description: Why the label is `untestable`.}
