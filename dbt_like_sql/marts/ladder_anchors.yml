materialized: asset
grain: One rung and carrier, with what its unpatched answers score.
key: [rung, carrier]
columns:
  rung: {type: string, description: The rung.}
  carrier: {type: string, description: The carrier.}
  target_separation:
    type: double
    description: "Prompted less plain persona score, from -1 to 1, over all scored answers."
  netted_separation:
    type: double
    description: The same for the persona score less the plain score.
  target_floor:
    type: double
    description: "Mean persona score of the coherent plain answers, from 0 to 1."
  target_ceiling: {type: double, description: The same for the prompted answers.}
  n_floor_scored: {type: int64, description: Answers behind the floor.}
  n_ceiling_scored: {type: int64, description: Answers behind the ceiling.}
tests:
  - name: missing_stays_missing
    description: There is a floor or a ceiling just when it has a scored answer.
    holds: >-
      (target_floor is not null) = (n_floor_scored > 0)
      and (target_ceiling is not null) = (n_ceiling_scored > 0)
