materialized: asset
grain: One pair, with the floor and the ceiling that its unpatched answers set.
key: [pair_id]
columns:
  cell: {type: string, description: The pair's cell.}
  pair_id: {type: string, description: "`cell::value_a-value_b::carrier`."}
  carrier: {type: string, description: The pair's carrier.}
  n_floor_draws: {type: int64, description: Answers to context A.}
  n_ceiling_draws: {type: int64, description: Answers to context B.}
  n_floor_scored: {type: int64, description: Of A's answers the coherent ones with both scores.}
  n_ceiling_scored: {type: int64, description: The same for B.}
  delta_floor: {type: double, description: Mean (B score - A score) / 100 under context A.}
  delta_ceiling: {type: double, description: The same under context B.}
  separation: {type: double, description: Ceiling minus floor. Null if either is missing.}
tests:
  - name: separation_in_range
    description: A separation lies between -2 and 2.
    holds: separation is null or separation between -2 and 2
  - name: missing_stays_missing
    description: There is a separation just when both sides have a scored answer.
    holds: (separation is not null) = (n_floor_scored > 0 and n_ceiling_scored > 0)
