materialized: asset
grain: One pair, with the floor and the ceiling that its unpatched answers set.
key: [pair_id]
columns:
  cell string: The pair's cell.
  pair_id string: "`cell::value_a-value_b::carrier`."
  carrier string: The pair's carrier.
  n_floor_draws int64: Answers to context A.
  n_ceiling_draws int64: Answers to context B.
  n_floor_scored int64: Of A's answers the coherent ones with both scores.
  n_ceiling_scored int64: The same for B.
  delta_floor double: Mean (B score - A score) / 100 under context A.
  delta_ceiling double: The same under context B.
  separation double: Ceiling minus floor. Null if either is missing.
tests:
  - name: separation_in_range
    description: A separation lies between -2 and 2.
    holds: separation is null or separation between -2 and 2
  - name: missing_stays_missing
    description: There is a separation just when both sides have a scored answer.
    holds: (separation is not null) = (n_floor_scored > 0 and n_ceiling_scored > 0)
