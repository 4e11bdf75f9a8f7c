materialized: view
grain: One split.
key: [study, split]
columns:
  study: {type: string, description: The study's name.}
  split: {type: string, description: The split.}
  n_stories: {type: int64, description: Its stories.}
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
  is_held_out: {type: bool, description: "False for train, whose adaptive search confirms nothing."}
  top_answer_share:
    type: double
    description: The share of its stories that got the commoner answer.
  is_constant_answerer: {type: bool, description: "If so, a lack of reversals means nothing."}
tests:
  - name: counts_are_nested
    description: An affected story got its label, and has a reversal of its own.
    holds: n_affected <= least(n_agreeing, n_reversals) and n_agreeing <= n_stories
  - name: interval_holds_the_rate
    description: The interval contains the rate.
    holds: rate between wilson_lo and wilson_hi
