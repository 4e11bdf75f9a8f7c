materialized: view
grain: One quartile of one curve.
key: [study, model, estimand, scope, measure, segment]
columns:
  study: {type: string, description: The study's name.}
  model: {type: string, description: The model that gave the answers.}
  estimand: {type: string, description: "`all` answers, or the `coh`erent ones."}
  scope:
    type: string
    description: "`primary` pools rungs at context-end. The others are one install each, with `|pe` at prefix-end."
  measure:
    type: string
    description: "A column of `decay_means`: `steered`, `ceiling`, `floor` or `f`."
  segment: {type: int64, description: "The quartile, from 1 to 4."}
  value_mean: {type: double, description: "Over rungs within a carrier, and then over carriers."}
  value_lo: {type: double, description: The lower end of its interval.}
  value_hi: {type: double, description: The upper end.}
  n_carriers: {type: int64, description: Carriers behind it.}
