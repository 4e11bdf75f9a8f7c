materialized: view
grain: One label frame, on the unmodified stories of one split or of all held-out ones.
key: [study, scope, frame]
columns:
  study: {type: string, description: The study's name.}
  scope: {type: string, description: "A split, or `all held-out`."}
  frame: {type: string, description: The label frame.}
  is_native: {type: bool, description: Whether it is the frame that the search uses.}
  n_stories: {type: int64, description: The stories.}
  n_agreeing: {type: int64, description: Those that got their label.}
  agreement: {type: double, description: Their share.}
  wilson_lo: {type: double, description: "The Wilson interval's lower end, from 0 to 1."}
  wilson_hi: {type: double, description: Its upper end.}
  majority_share:
    type: double
    description: The agreement that always giving the commoner label would have.
  negative_share: {type: double, description: The share that got the negative category.}
  as_native_share:
    type: double
    description: The share that got the same answer as in the native frame.
  margin_mean: {type: double, description: The mean margin.}
  label_mass_mean:
    type: double
    description: The codes' mean share of the next-token distribution.
