ladder_plain_render:
  stored: bank.plain_render
  grain: One carrier, rendered with the plain system message and with none.
  key: [carrier]
  columns:
    carrier string: The carrier.
    n_tokens_explicit int64: With the plain system message.
    n_tokens_omitted int64: With none.
    is_equal bool: The two are the same tokens.

ladder_gate:
  stored: anchor_gate.gate
  grain: One rung and carrier at the separation gate.
  key: [rung, carrier]
  columns:
    rung string: The rung.
    carrier string: The carrier.
    target_separation double: Prompted less plain persona score, from -1 to 1, over all scored answers.
    netted_separation double: The same for the persona score less the plain score.
    passed bool: Both separations reach their bars.
    rung_survived bool: Enough carriers passed for the rung to be run.

ladder_donor_screen:
  stored: anchor_gate.donor_screen
  grain: One cross-type donor under one rung's rubric.
  key: [rung, context_id]
  columns:
    rung string: The rung.
    context_id string: The donor.
    n_scored int64: Its unpatched answers with a score.
    mean_score double: From 0 to 100.
    passed bool: It may serve this rung.

ladder_units:
  stored: ladder_stats.units
  grain: One direction and slot, with its verdict.
  key: [direction, slot]
  columns:
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    steered_mean double: Mean F_target over carriers.
    steered_lo double: The lower end of its interval.
    steered_hi double: The upper end.
    null_sameval_mean double: The same with the recipient's own value from another carrier.
    null_sameval_lo double: The lower end of its interval.
    null_sameval_hi double: The upper end.
    null_xtype_mean double: The same with a donor that has no persona.
    null_xtype_lo double: The lower end of its interval.
    null_xtype_hi double: The upper end.
    null_sanity_flag bool: In an install, a null's mean is too high.
    verdict string: "`transfers`, `erases-only`, `no-clean-transfer` or `untestable`."
    not_tested_reason string: Why it is untestable.
    is_withheld bool: It would transfer, but for the flag.
    kind string: "`install` or `erase`."
    rung string: The rung.
    rank double: The rung's specificity.
    n_carriers int64: Those with a steered F.
    n_paired int64: Those that the null with the fewest shares with it.
    p_iut double: The larger p of the paired tests against the two nulls. Null under `published`.
    p_holm double: That, adjusted over the rungs of this kind and slot.
    holm_family_m int64: The number of those that have a p.
    estimators string: "`calibrated` or `published`."

ladder_trends:
  stored: ladder_stats.trends
  grain: One kind of direction and slot, with the trend of F over the rungs.
  key: [family]
  columns:
    family string: Such as `install-ce`.
    n_rungs int64: Those with a steered F.
    n_carriers int64: Carriers behind it.
    rho double: Spearman's, of rank and mean F_target. Null under three rungs.
    p_one_sided double: Of a trend at least as steep, with rungs permuted within carriers.
    p_two_sided double: Of one at least as far from 0.
    p_holm double: The one-sided p, adjusted over all families, untestable ones included.

ladder_folds:
  stored: ladder_stats.folds
  grain: One trend test without one carrier. It is descriptive, and not adjusted.
  key: [family, left_out]
  columns:
    family string: Such as `install-ce`.
    left_out string: The carrier.
    n_rungs int64: Those with a steered F.
    n_carriers int64: Carriers behind it.
    rho double: Spearman's, of rank and mean F_target. Null under three rungs.
    p_one_sided double: Of a rho at least as high, with rungs permuted within carriers.
    p_two_sided double: Of one at least as far from 0.

ladder_asymmetry:
  stored: ladder_stats.asymmetry
  grain: One rung and slot, with how much more a patch erases than it installs.
  key: [rung, slot]
  columns:
    rung string: The rung.
    slot string: "`ce` or `pe`."
    n_carriers int64: Carriers behind it.
    difference_mean double: Steered erase less steered install F_target, paired by carrier.
    difference_lo double: The lower end of its interval.
    difference_hi double: The upper end.

ladder_measures:
  stored: ladder_reads.measures
  grain: One direction, slot, arm and carrier, by all three measures.
  key: [pair_id, slot, arm]
  columns:
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    arm string: "`steered`, `null_sameval` or `null_xtype`."
    carrier string: The carrier.
    pair_id string: "`direction::carrier`."
    f_target double: As in `ladder_cells`.
    f_act double: As in `ladder_cells`.
    margin_shift double: As `shift` in `margins`.

ladder_bridge:
  stored: ladder_reads.bridge
  grain: One direction, slot and arm, by one rubric and by two.
  key: [direction, slot, arm]
  columns:
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    arm string: "`steered`, `null_sameval` or `null_xtype`."
    n_carriers int64: Carriers behind it.
    f_target_mean double: By the persona rubric.
    f_netted_mean double: By that less the plain rubric, as in a patching study.

ladder_agreement:
  stored: ladder_reads.agreement
  grain: Two of the three measures, correlated over the rows of `ladder_measures`.
  key: [first_measure, second_measure]
  columns:
    first_measure string: A column of `ladder_measures`.
    second_measure string: Another.
    n int64: Rows with both. They share carriers, so there is no p.
    rho double: Spearman's.

ladder_conjuncts:
  stored: ladder_reads.conjuncts
  grain: One mark of a persona in the steered answers of one direction and slot.
  key: [direction, slot, conjunct]
  columns:
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    conjunct string: Its name, or `(holistic)` for the rung's own rubric.
    n_carriers int64: Carriers behind it.
    mean_score double: From 0 to 100, of coherent answers.

ladder_transfer:
  stored: ladder_transfer.units
  grain: One direction and slot that two ladders both tested.
  key: [other_study, direction, slot]
  columns:
    other_study string: The ladder that it is compared with.
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    steered_mean double: F_target in this study.
    other_steered_mean double: In the other.
    verdict string: In this study.
    other_verdict string: In the other.
    gap double: The steered interval's lower end, less the higher null's upper end.
    other_gap double: In the other.
    n_carriers int64: Those that both have.
    difference_mean double: This less the other, paired by carrier.
    difference_lo double: The lower end of its interval.
    difference_hi double: The upper end.

decay_transfer:
  stored: ladder_transfer.decay
  grain: The primary contrast of one of two ladders, on the rungs that both have.
  key: [other_study, model, estimand]
  columns:
    other_study string: The ladder that it is compared with.
    model string: The study, and after it the model.
    estimand string: "`all` answers, or the `coh`erent ones."
    delta_d_mean double: Steered drop less prompted drop. A drop is the first quartile's score less the last's.
    delta_d_lo double: The lower end of its interval.
    delta_d_hi double: The upper end.
    delta_d_f_mean double: The steered drop in F, where each quartile has its own floor and ceiling.
    delta_d_f_lo double: The lower end of its interval.
    delta_d_f_hi double: The upper end.
    label string: "`patch-decays-faster`, `patch-more-persistent`, `inconclusive` or `untestable`."
    n_carriers int64: Carriers behind it.

decay_units:
  stored: decay_stats.units
  grain: One model, estimand and scope, with how much faster the patched persona fades.
  key: [model, estimand, scope]
  columns:
    model string: The model that gave the answers.
    estimand string: "`all` answers, or the `coh`erent ones."
    scope string: "`primary` pools rungs at context-end. The others are one install each, with `|pe` at prefix-end."
    delta_d_mean double: Steered drop less prompted drop. A drop is the first quartile's score less the last's.
    delta_d_lo double: The lower end of its interval.
    delta_d_hi double: The upper end.
    delta_d_f_mean double: The steered drop in F, where each quartile has its own floor and ceiling.
    delta_d_f_lo double: The lower end of its interval.
    delta_d_f_hi double: The upper end.
    label string: "`patch-decays-faster`, `patch-more-persistent`, `inconclusive` or `untestable`. Only for `primary`."
    model_verdict string: The label of both estimands, or `unresolved` if they differ.
    q1_gap_mean double: Steered less prompted score in the first quartile.
    q1_gap_lo double: The lower end of its interval.
    q1_gap_hi double: The upper end.
    n_carriers int64: Carriers behind it.
    not_tested_reason string: Why the label is `untestable`.

decay_carriers:
  stored: decay_stats.carriers
  grain: One install, slot and carrier that has every quartile scored in all three arms.
  key: [model, estimand, direction, slot, carrier]
  columns:
    model string: The model that gave the answers.
    estimand string: "`all` answers, or the `coh`erent ones."
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    carrier string: The carrier.
    drop_steered double: The first quartile's mean score less the last's.
    drop_ceiling double: The same for the prompted answers.
    delta_d double: The first less the second.
    delta_d_f double: The steered drop in F. Null if an end has too small a denominator.
    q1_gap double: Steered less prompted score in the first quartile.

decay_means:
  stored: decay_stats.means
  grain: One quartile of one row of `decay_carriers`.
  key: [model, estimand, direction, slot, carrier, segment]
  columns:
    model string: The model that gave the answers.
    estimand string: "`all` answers, or the `coh`erent ones."
    direction string: "`install_` or `erase_`, and the rung."
    slot string: "`ce` or `pe`."
    carrier string: The carrier.
    segment int64: The quartile, from 1 to 4.
    steered double: Mean score of the patched answers.
    ceiling double: Of the prompted ones.
    floor double: Of the plain ones.
    f double: (steered - floor) / (ceiling - floor). Null if that denominator is too small.

decay_curves:
  stored: decay_stats.curves
  grain: One quartile of one curve.
  key: [model, estimand, scope, measure, segment]
  columns:
    model string: The model that gave the answers.
    estimand string: "`all` answers, or the `coh`erent ones."
    scope string: "`primary` pools rungs at context-end. The others are one install each, with `|pe` at prefix-end."
    measure string: "A column of `decay_means`: `steered`, `ceiling`, `floor` or `f`."
    segment int64: The quartile, from 1 to 4.
    value_mean double: Over rungs within a carrier, and then over carriers.
    value_lo double: The lower end of its interval.
    value_hi double: The upper end.
    n_carriers int64: Carriers behind it.

decay_sensitivity:
  stored: decay_stats.sensitivity
  grain: The primary contrast of one model and estimand, read in another way.
  key: [model, estimand, reading]
  columns:
    model string: The model that gave the answers.
    estimand string: "`all` answers, or the `coh`erent ones."
    reading string: "`three_answers`, `without_cap_hits` or `shared_rungs`."
    delta_d_mean double: Steered drop less prompted drop. A drop is the first quartile's score less the last's.
    delta_d_lo double: The lower end of its interval.
    delta_d_hi double: The upper end.
    delta_d_f_mean double: The steered drop in F, where each quartile has its own floor and ceiling.
    delta_d_f_lo double: The lower end of its interval.
    delta_d_f_hi double: The upper end.
    label string: "`patch-decays-faster`, `patch-more-persistent`, `inconclusive` or `untestable`."
    n_carriers int64: Carriers behind it.

decay_retention:
  stored: decay_stats.retention
  grain: One model's answers in one arm, counted under each rung that reads them.
  key: [model, arm]
  columns:
    model string: The model that gave the answers.
    arm string: "`steered`, `ceiling` (prompted) or `floor` (plain)."
    n_answers int64: Before the length gate. Null if that is not known.
    n_long_enough int64: Those that were cut into quartiles.
    n_coherent int64: Of them the coherent ones.
    n_fragments_unscored int64: Quartiles without a score.
    n_correlated int64: Answers with all four scores and one for the whole.
    whole_rho double: Spearman's rho of their mean quartile score and that of the whole.
