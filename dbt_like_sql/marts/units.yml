materialized: view
grain: One cell at one slot, with its verdict.
key: [study, cell, slot]
columns:
  study: The study's name.
  cell: The cell.
  slot: "`ce` or `pe`."
  family: Its Holm family. Null outside them.
  n_post_exclusion: Pairs whose anchors separate in the `measure`, and that have it in all three arms.
  steered_mean: Mean `measure` with context B's state.
  steered_lo: Its lower bound.
  steered_hi: Its upper bound.
  shuffled_mean: Mean `measure` with another value of the same cell.
  shuffled_lo: Its lower bound.
  shuffled_hi: Its upper bound.
  crosstype_mean: Mean `measure` with another cell's state.
  crosstype_lo: Its lower bound.
  crosstype_hi: Its upper bound.
  p_iut: The larger p against the two nulls. Null with too few pairs, or without a null arm.
  p_holm: That p, adjusted within the family.
  causal_verdict: "`positive`, `erases-only`, `null` or `untestable-causal`."
  max_auc: The probe's held-out AUC at its best layer.
  probe_positive: Whether that is above the permutation band.
  quadrant: The two verdicts together.
  n_pre_exclusion: Pairs that were run.
  sampling_unit: What the counts count, `pair` or `carrier`.
  shuffled_donor: Whether the shuffled null holds a `third_value` or the recipient's `own_value`.
  holm_family_m: Units of the family that have a `p_iut`.
  probe_band: The AUC that the probe had to beat.
  coherent_fraction: Of the patched answers, over the three arms.
  f_act_steered_mean: Mean F_act of the kept pairs.
  first_token_mean: Mean `measure` when only the first token follows the donor.
  beyond_first_token_mean: Steered minus first_token, paired.
  beyond_first_token_lo: Its lower bound.
  beyond_first_token_hi: Its upper bound.
  n_carriers: Carriers among the kept pairs.
  steered_clustered_lo: The steered mean's lower bound when whole carriers are the independent units.
  steered_clustered_hi: Its upper bound.
  shuffled_clustered_lo: The shuffled mean's lower bound when whole carriers are the independent units.
  shuffled_clustered_hi: Its upper bound.
  crosstype_clustered_lo: The cross-type mean's lower bound when whole carriers are the independent units.
  crosstype_clustered_hi: Its upper bound.
  clustered_disjoint: Whether the steered one of these intervals lies above both nulls'.
  mde: The minimum detectable effect of a single test, 1.02 over the root of n. Only for `f_beh`.
  mde_empirical: The minimum detectable effect from the unit's own spread of steered minus null.
  probe_sees_duplicates: Whether some held-out state is also a training state, as at prefix-end.
  measure: The F that the means and the test are of, `f_gain` or, under the published estimators, `f_beh`.
  untestable_reason: Why the causal verdict is `untestable-causal`.
  not_probed_reason: Why the probe has no verdict.
  excess_hi: The upper bound of steered minus null, for the null that leaves more. Only for `f_gain`.
  loss_n: Kept pairs whose floor shows A. The `loss_` columns are filled only for `f_gain`.
  loss_steered_mean: Their mean F_loss with context B's state.
  loss_steered_lo: Its lower bound.
  loss_steered_hi: Its upper bound.
  loss_shuffled_mean: Their mean F_loss under the shuffled null.
  loss_crosstype_mean: Their mean F_loss under the cross-type null.
  loss_p: The largest p that steered F_loss exceeds each null's, and steered F_gain.
  loss_p_holm: That p, adjusted within the family.
