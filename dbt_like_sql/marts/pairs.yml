materialized: view
grain: One directed pair of contexts.
key: [study, pair_id]
columns:
  study: The study's name.
  pair_id: "`cell::value_a-value_b::carrier`."
  cell: The pair's cell.
  carrier: The pair's carrier.
  value_a: The recipient's value.
  value_b: The donor's value.
  context_a: The recipient, whose answers are the floor.
  context_b: The donor, whose answers are the ceiling.
  locus: Where the two token sequences differ.
  is_intact: Whether that is the cell's locus. Other pairs are dropped.
  len_delta: Tokens in B minus tokens in A.
