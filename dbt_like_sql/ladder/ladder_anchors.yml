materialized: asset
grain: One rung and carrier, with what its unpatched answers score.
key: [rung, carrier]
columns:
  rung string: The rung.
  carrier string: The carrier.
  target_separation double: Prompted less plain persona score, from -1 to 1, over all scored answers.
  netted_separation double: The same for the persona score less the plain score.
  target_floor double: Mean persona score of the coherent plain answers, from 0 to 1.
  target_ceiling double: The same for the prompted answers.
  n_floor_scored int64: Answers behind the floor.
  n_ceiling_scored int64: Answers behind the ceiling.
tests:
  - name: missing_stays_missing
    description: There is a floor or a ceiling just when it has a scored answer.
    holds: (target_floor is not null) = (n_floor_scored > 0) and (target_ceiling is not null) = (n_ceiling_scored > 0)
