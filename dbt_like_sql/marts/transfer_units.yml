materialized: view
grain: One unit that two studies share.
key: [study, other_study, cell, slot]
columns:
  study: The study's name.
  other_study: The study that it is compared with.
  cell: The cell.
  slot: The slot.
  family: Its Holm family in this study.
  n: Steered pairs that separate in this study.
  other_n: The same in the other.
  steered_mean: Their mean F in this study.
  other_steered_mean: The same in the other.
  n_paired: Pairs that both studies kept.
  difference_mean: Over those, this study's F less the other's.
  difference_lo: The lower end of its interval.
  difference_hi: The upper end.
  verdict: The causal verdict in this study.
  other_verdict: The same in the other.
  is_correlated: Whether it enters the rank correlation.
