materialized: view
grain: One unit, tested on its audited F_act for stage 2.
key: [study, cell, slot]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  n: Pairs (carriers, in a two-value cell) against the null that has fewer.
  steered_mean: Mean F_act of the steered arm.
  steered_lo: The lower end of its interval.
  steered_hi: The upper end.
  shuffled_mean: The same for the shuffled donor.
  shuffled_lo: The lower end of its interval.
  shuffled_hi: The upper end.
  crosstype_mean: The same for the cross-type donor.
  crosstype_lo: The lower end of its interval.
  crosstype_hi: The upper end.
  p_iut: The larger p of the two nulls. Null if it is untestable.
  p_holm: Adjusted over all testable units of the study.
  disjoint_both_nulls: Whether the steered interval lies above both nulls'.
  causal_verdict: "`positive`, `null` or `untestable-causal`, on F_act."
  is_selected: Whether it went on, which the published test decides under either estimators.
