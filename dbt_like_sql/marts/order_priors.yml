materialized: view
grain: One position's share of a prior.
key: [study, method, n_options, position]
columns:
  study: {type: string, description: The study's name.}
  method: {type: string, description: "`null_prior` or `pride`."}
  n_options: {type: int64, description: The number of options.}
  position: {type: int64, description: "A place in the list of options, from 0."}
  prior:
    type: double
    description: "As it is divided out. The null prior is one pass, and has no interval."
  prior_lo: {type: double, description: The lower end of its interval.}
  prior_hi: {type: double, description: The upper end.}
  unsmoothed: {type: double, description: The null prior as it was measured.}
  bias_ratio: {type: double, description: The prior over an even share.}
  entropy: {type: double, description: "Of the whole prior, in nats."}
  n_items: {type: int64, description: The items that it was estimated on.}
