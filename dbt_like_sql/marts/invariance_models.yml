materialized: view
grain: One side of a comparison, on all of its held-out stories.
key: [study, other_study, side]
columns:
  study: {type: string, description: The study's name.}
  other_study: {type: string, description: "The study that `compare_with` names."}
  side: {type: string, description: "`own` or `other`."}
  model: {type: string, description: The model.}
  agreement:
    type: double
    description: "The share of originals that got their label, in the native frame."
  n_pairs: {type: int64, description: Valid pairs.}
  n_stories: {type: int64, description: Stories.}
  n_affected: {type: int64, description: Those with a clean reversal.}
  rate: {type: double, description: Their share.}
  wilson_lo: {type: double, description: "The Wilson interval's lower end, from 0 to 1."}
  wilson_hi: {type: double, description: Its upper end.}
  n_finalists: {type: int64, description: Finalists.}
  n_strong: {type: int64, description: Those that repeat strongly. Null without finalists.}
  is_constant_answerer: {type: bool, description: On any held-out split.}
  policy_hash: {type: string, description: The policy that chose its variants.}
