materialized: view
grain: One cell at one slot, with its verdict.
key: [study, cell, slot]
columns:
  study: The study's name.
  cell: The cell.
  slot: "`ce` or `pe`."
  family: Its Holm family. Null outside them.
  n_post_exclusion: Pairs whose anchors separate and that have an F in all three arms.
  steered_mean: Mean F_beh with context B's state.
  steered_lo: Its lower bootstrap bound.
  steered_hi: Its upper bootstrap bound.
  shuffled_mean: Mean F_beh with another value of the same cell.
  shuffled_lo: Its lower bootstrap bound.
  shuffled_hi: Its upper bootstrap bound.
  crosstype_mean: Mean F_beh with another cell's state.
  crosstype_lo: Its lower bootstrap bound.
  crosstype_hi: Its upper bootstrap bound.
  p_iut: The larger signed-rank p against the two nulls. Null if untestable.
  p_holm: That p, adjusted within the family.
  causal_verdict: "`positive`, `null` or `untestable-causal`."
  max_auc: The probe's held-out AUC at its best layer.
  probe_positive: Whether that is above the permutation band.
  quadrant: The two verdicts together.
  n_pre_exclusion: Pairs that were run.
  sampling_unit: What the counts count, `pair` or `carrier`.
  shuffled_donor: Whether the shuffled null holds a `third_value` or the recipient's `own_value`.
  holm_family_m: Testable units in the family.
  probe_band: The AUC that the probe had to beat.
  coherent_fraction: Of the patched answers, over the three arms.
  f_act_steered_mean: Mean F_act of the kept pairs.
  first_token_mean: Mean F_beh when only the first token follows the donor.
  beyond_first_token_mean: Steered minus first_token, paired.
  beyond_first_token_lo: Its lower bootstrap bound.
  beyond_first_token_hi: Its upper bootstrap bound.
  n_carriers: Carriers among the kept pairs.
  steered_clustered_lo: The steered mean's lower bound when whole carriers are resampled.
  steered_clustered_hi: Its upper bound.
  shuffled_clustered_lo: The shuffled mean's lower bound when whole carriers are resampled.
  shuffled_clustered_hi: Its upper bound.
  crosstype_clustered_lo: The cross-type mean's lower bound when whole carriers are resampled.
  crosstype_clustered_hi: Its upper bound.
  clustered_disjoint: Whether the steered one of these intervals lies above both nulls'.
  mde: The minimum detectable effect of a single test, 1.02 over the root of n.
  mde_empirical: The same from the unit's own spread of steered minus null.
  probe_sees_duplicates: Whether some held-out state is also a training state, as at prefix-end.
