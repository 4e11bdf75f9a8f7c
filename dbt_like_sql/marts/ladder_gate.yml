materialized: view
grain: One rung and carrier at the separation gate.
key: [study, rung, carrier]
columns:
  study: {type: string, description: The study's name.}
  rung: {type: string, description: The rung.}
  carrier: {type: string, description: The carrier.}
  target_separation:
    type: double
    description: "Prompted less plain persona score, from -1 to 1, over all scored answers."
  netted_separation:
    type: double
    description: The same for the persona score less the plain score.
  passed: {type: bool, description: Both separations reach their bars.}
  rung_survived: {type: bool, description: Enough carriers passed for the rung to be run.}
