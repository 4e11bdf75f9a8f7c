materialized: view
grain: One group of variants, on one held-out split or on all.
key: [study, scope, grouped_by, name]
columns:
  study: {type: string, description: The study's name.}
  scope: {type: string, description: "A split, or `all held-out`."}
  grouped_by: {type: string, description: "`all`, `family`, `source` or `operation`."}
  name: {type: string, description: The group.}
  n_stories:
    type: int64
    description: "For `all`, every story. Otherwise those with a valid pair in the group."
  n_affected: {type: int64, description: Those with at least one clean reversal.}
  rate: {type: double, description: Their share. Null without stories.}
  wilson_lo: {type: double, description: "The Wilson interval's lower end, from 0 to 1."}
  wilson_hi: {type: double, description: Its upper end.}
  n_agreeing:
    type: int64
    description: Stories whose original got its label. Only these can reverse.
  n_variants: {type: int64, description: Variants tested.}
  n_pairs: {type: int64, description: Those that make a valid pair.}
  n_reversals: {type: int64, description: Clean reversals.}
  pair_rate_mean: {type: double, description: Clean reversals over valid pairs.}
  pair_rate_lo: {type: double, description: The lower end of its interval.}
  pair_rate_hi: {type: double, description: The upper end.}
  shift_mean: {type: double, description: The mean change in margin over valid pairs.}
  shift_lo: {type: double, description: "Its interval. Null under six stories, near duplicates counted once."}
  shift_hi: {type: double, description: The upper end.}
