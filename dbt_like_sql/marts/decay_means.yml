materialized: view
grain: One quartile of one row of `decay_carriers`.
key: [study, model, estimand, direction, slot, carrier, segment]
columns:
  study: {type: string, description: The study's name.}
  model: {type: string, description: The model that gave the answers.}
  estimand: {type: string, description: "`all` answers, or the `coh`erent ones."}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  carrier: {type: string, description: The carrier.}
  segment: {type: int64, description: "The quartile, from 1 to 4."}
  steered: {type: double, description: Mean score of the patched answers.}
  ceiling: {type: double, description: Of the prompted ones.}
  floor: {type: double, description: Of the plain ones.}
  f:
    type: double
    description: "(steered - floor) / (ceiling - floor). Null if that denominator is too small."
