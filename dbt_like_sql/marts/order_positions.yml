materialized: view
grain: One one-pass method, with every item's right answer shifted to one position.
key: [study, method, n_options, position]
columns:
  study: {type: string, description: The study's name.}
  method: {type: string, description: "`canonical`, `null_prior` or `pride`."}
  n_options: {type: int64, description: The number of options.}
  position: {type: int64, description: "A place in the list of options, from 0."}
  n_items: {type: int64, description: Items behind it. PriDe's leave out those that gave its prior.}
  accuracy: {type: double, description: The share of items answered rightly.}
  accuracy_lo: {type: double, description: The lower end of its interval.}
  accuracy_hi: {type: double, description: The upper end.}
