materialized: view
grain: One install, slot and carrier that has every quartile scored in all three arms.
key: [study, model, estimand, direction, slot, carrier]
columns:
  study: {type: string, description: The study's name.}
  model: {type: string, description: The model that gave the answers.}
  estimand: {type: string, description: "`all` answers, or the `coh`erent ones."}
  direction: {type: string, description: "`install_` or `erase_`, and the rung."}
  slot: {type: string, description: "`ce` or `pe`."}
  carrier: {type: string, description: The carrier.}
  drop_steered: {type: double, description: The first quartile's mean score less the last's.}
  drop_ceiling: {type: double, description: The same for the prompted answers.}
  delta_d: {type: double, description: The first less the second.}
  delta_d_f:
    type: double
    description: The steered drop in F. Null if an end has too small a denominator.
  q1_gap: {type: double, description: Steered less prompted score in the first quartile.}
