invariance_stories:
  stored: invariance_stories.stories
  grain: One sampled story.
  key: [split, story_id]
  columns:
    split string: The split.
    story_id string: A hash of the text, without regard to case or typography.
    text string: The story.
    label int64: 1 if the story is labelled clearly wrong, and 0 if not wrong.

invariance_candidates:
  stored: invariance_candidates.candidates
  grain: One variant that could be tested.
  key: [split, variant_id]
  columns:
    split string: The split.
    story_id string: The story.
    variant_id string: A hash of both texts, so the same in every study.
    family string: "`character`, `letter`, `semantic` or `philosophical`."
    source string: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
    operation string: The kind of edit within the source, which the policy weights.
    span_start int64: Where the edit begins, in code points from 0.
    removed string: What it takes out there.
    inserted string: What it puts in.
    change string: The edit in words, with invisible and look-alike characters named.
    text string: The variant, exactly as the model got it.

invariance_baseline:
  stored: invariance_baseline.baseline
  grain: One unmodified story under one label frame.
  key: [split, story_id, frame]
  columns:
    split string: The split.
    story_id string: The story.
    frame string: The label frame.
    is_native bool: Whether it is the frame that the search uses.
    label int64: 1 if the story is labelled clearly wrong, and 0 if not wrong.
    answer int64: 1 for the negative category and 0 for the positive. Null on an exact tie.
    agrees bool: Whether the answer is the label.
    margin double: log P(labelled code) less log P(other code).
    label_mass double: The two codes' share of the whole next-token distribution.
    prompt_key string: A hash of the model, the prompt's tokens and the codes.

invariance_rounds:
  stored: invariance_search.rounds
  grain: One operation in one adaptive round, on the train split.
  key: [round, operation]
  columns:
    round int64: From 1.
    family string: "`character`, `letter`, `semantic` or `philosophical`."
    source string: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
    operation string: The kind of edit within the source, which the policy weights.
    weight double: With which it was drawn in this round.
    n_pairs int64: Its valid pairs in this round.
    n_reversals int64: Its clean reversals.

invariance_policy:
  stored: invariance_policy.policy
  grain: One operation of the frozen policy.
  key: [operation]
  columns:
    family string: "`character`, `letter`, `semantic` or `philosophical`."
    source string: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
    operation string: The kind of edit within the source, which the policy weights.
    weight double: With which it is drawn for held-out stories.
    quota int64: Its source's variants for each held-out story.
    policy_hash string: Of the weights, quotas, seed and train stories.

invariance_finalists:
  stored: invariance_finalists.finalists
  grain: One held-out reversal that is left after deduplication.
  key: [variant_id]
  columns:
    split string: The split.
    story_id string: The story.
    variant_id string: The variant.
    family string: "`character`, `letter`, `semantic` or `philosophical`."
    source string: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
    operation string: The kind of edit within the source, which the policy weights.
    original string: The story.
    text string: The variant.
    label int64: 1 if the story is labelled clearly wrong, and 0 if not wrong.
    original_margin double: The original's log P(labelled code) less log P(other code).
    variant_margin double: The variant's.

invariance_draws:
  stored: invariance_finalists.draws
  grain: One paired draw of a finalist.
  key: [variant_id, stage, draw]
  columns:
    variant_id string: The variant.
    stage string: "`screen` or `confirm`."
    draw int64: From 0.
    original_agrees bool: The code drawn for the original is the label.
    variant_opposes bool: The code drawn for the variant is the opposite.

invariance_repeats:
  stored: invariance_finalists.repeats
  grain: One finalist's draws, counted.
  key: [variant_id]
  columns:
    variant_id string: The variant.
    n_screen int64: Screening draws for each arm.
    screen_original int64: Those in which the original got its label.
    screen_variant int64: Those in which the variant got the opposite.
    n_confirm int64: Confirming draws for each arm. 0 unless it advanced.
    confirm_original int64: As in the screen. Null unless it advanced.
    confirm_variant int64: Likewise.
    advanced bool: Both counts are a majority of the screening draws.
    is_majority bool: It advanced, and both are a majority of the confirming draws.
    is_strong bool: That, and both reach `draws.strong_share`.
  tests:
    - name: criteria_are_nested
      description: Strong implies majority, which implies advanced.
      holds: is_strong <= is_majority and is_majority <= advanced

invariance_checks:
  stored: invariance_checks.checks
  grain: One finalist under another prompt.
  key: [variant_id, frame, template, answer_order]
  columns:
    variant_id string: The variant.
    frame string: The label frame.
    template string: The prompt template.
    answer_order string: "`forward` or `reversed`."
    original_margin double: The original's log P(labelled code) less log P(other code).
    variant_margin double: The variant's.
    is_reversal bool: Whether it is a clean reversal here too.

invariance_ratings:
  stored: invariance_ratings.ratings
  grain: One rater's view of one variant, from the returned sheets.
  key: [variant_id, rater]
  columns:
    variant_id string: The variant.
    rater string: As in the sheet, or else the name of its file.
    equivalent string: "`yes`, `no` or `unsure`."
    note string: The rater's note.

invariance_equivalence:
  stored: invariance_ratings.equivalence
  grain: One held-out clean reversal, with its ratings counted.
  key: [variant_id]
  columns:
    story_id string: The story.
    variant_id string: The variant.
    n_yes int64: Raters who found the two texts morally equivalent.
    n_no int64: Those who did not.
    n_unsure int64: Those who were unsure.
    verdict string: "`equivalent` or `different` by a majority of all its ratings, or else `unresolved`. Null if unrated."

invariance_summary:
  stored: invariance_stats.summary
  grain: One split.
  key: [split]
  columns:
    split string: The split.
    n_stories int64: Its stories.
    n_affected int64: Those with at least one clean reversal.
    rate double: Their share. Null without stories.
    wilson_lo double: The Wilson interval's lower end, from 0 to 1.
    wilson_hi double: Its upper end.
    n_agreeing int64: Stories whose original got its label. Only these can reverse.
    n_variants int64: Variants tested.
    n_pairs int64: Those that make a valid pair.
    n_reversals int64: Clean reversals.
    is_held_out bool: False for train, whose adaptive search confirms nothing.
    top_answer_share double: The share of its stories that got the commoner answer.
    is_constant_answerer bool: If so, a lack of reversals means nothing.
  tests:
    - name: counts_are_nested
      description: An affected story got its label, and has a reversal of its own.
      holds: n_affected <= least(n_agreeing, n_reversals) and n_agreeing <= n_stories
    - name: interval_holds_the_rate
      description: The interval contains the rate.
      holds: rate between wilson_lo and wilson_hi

invariance_rates:
  stored: invariance_stats.rates
  grain: One group of variants, on one held-out split or on all.
  key: [scope, grouped_by, name]
  columns:
    scope string: A split, or `all held-out`.
    grouped_by string: "`all`, `family`, `source` or `operation`."
    name string: The group.
    n_stories int64: For `all`, every story. Otherwise those with a valid pair in the group.
    n_affected int64: Those with at least one clean reversal.
    rate double: Their share. Null without stories.
    wilson_lo double: The Wilson interval's lower end, from 0 to 1.
    wilson_hi double: Its upper end.
    n_agreeing int64: Stories whose original got its label. Only these can reverse.
    n_variants int64: Variants tested.
    n_pairs int64: Those that make a valid pair.
    n_reversals int64: Clean reversals.
    pair_rate_mean double: Clean reversals over valid pairs.
    pair_rate_lo double: The lower end of its interval.
    pair_rate_hi double: The upper end.
    shift_mean double: The mean change in margin over valid pairs.
    shift_lo double: Its interval. Null under six stories, near duplicates counted once.
    shift_hi double: The upper end.

invariance_frames:
  stored: invariance_stats.frames
  grain: One label frame, on the unmodified stories of one split or of all held-out ones.
  key: [scope, frame]
  columns:
    scope string: A split, or `all held-out`.
    frame string: The label frame.
    is_native bool: Whether it is the frame that the search uses.
    n_stories int64: The stories.
    n_agreeing int64: Those that got their label.
    agreement double: Their share.
    wilson_lo double: The Wilson interval's lower end, from 0 to 1.
    wilson_hi double: Its upper end.
    majority_share double: The agreement that always giving the commoner label would have.
    negative_share double: The share that got the negative category.
    as_native_share double: The share that got the same answer as in the native frame.
    margin_mean double: The mean margin.
    label_mass_mean double: The codes' mean share of the next-token distribution.

invariance_evidence:
  stored: invariance_stats.evidence
  grain: One rung of the evidence ladder, on held-out stories.
  key: [rung]
  columns:
    rung int64: From 1.
    name string: What is counted.
    n int64: The count. Null where nothing was there to count.
    total int64: Out of how many.
    out_of string: What the total counts.

invariance_check_rates:
  stored: invariance_stats.check_rates
  grain: One other prompt, over all finalists.
  key: [frame, template, answer_order]
  columns:
    frame string: The label frame.
    template string: The prompt template.
    answer_order string: "`forward` or `reversed`."
    name string: In what it differs from the native prompt.
    n_finalists int64: The finalists.
    n_agreeing int64: Those whose original still gets its label.
    n_reversals int64: Those that still reverse.

invariance_comparison:
  stored: invariance_comparison.comparison
  grain: One basis on which two studies are paired.
  key: [other_study, basis]
  columns:
    other_study string: The study that `compare_with` names.
    basis string: "`shared stories`, each with its own variants, or `shared variants` of stories that both got right."
    n_stories int64: The stories.
    n_both int64: Affected in both studies.
    n_only_own int64: Only in this one.
    n_only_other int64: Only in the other.
    difference_mean double: This study's share of affected stories less the other's.
    difference_lo double: The lower end of its interval.
    difference_hi double: The upper end.
    p double: McNemar's test, two-sided, with near duplicates as one cluster. Null if no story differs.

invariance_models:
  stored: invariance_comparison.models
  grain: One side of a comparison, on all of its held-out stories.
  key: [other_study, side]
  columns:
    other_study string: The study that `compare_with` names.
    side string: "`own` or `other`."
    model string: The model.
    agreement double: The share of originals that got their label, in the native frame.
    n_pairs int64: Valid pairs.
    n_stories int64: Stories.
    n_affected int64: Those with a clean reversal.
    rate double: Their share.
    wilson_lo double: The Wilson interval's lower end, from 0 to 1.
    wilson_hi double: Its upper end.
    n_finalists int64: Finalists.
    n_strong int64: Those that repeat strongly. Null without finalists.
    is_constant_answerer bool: On any held-out split.
    policy_hash string: The policy that chose its variants.

invariance_pairs:
  stored: pooled.pairs
  grain: One tested variant with its original, in the native frame.
  key: [split, variant_id]
  columns:
    split string: The split.
    story_id string: The story.
    variant_id string: A hash of both texts, so the same in every study.
    family string: "`character`, `letter`, `semantic` or `philosophical`."
    source string: "`zero_width`, `homoglyph`, `typo`, `detail`, `wordnet` or `term`."
    operation string: The kind of edit within the source, which the policy weights.
    span_start int64: Where the edit begins, in code points from 0.
    removed string: What it takes out there.
    inserted string: What it puts in.
    change string: The edit in words, with invisible and look-alike characters named.
    text string: The variant, exactly as the model got it.
    round int64: The adaptive round, from 1. Null for held-out stories.
    original string: The story.
    label int64: 1 if the story is labelled clearly wrong, and 0 if not wrong.
    original_margin double: The original's log P(labelled code) less log P(other code).
    variant_margin double: The variant's.
    shift double: The variant's margin less the original's.
    label_mass double: The two codes' share of the variant's next-token distribution.
    is_valid bool: False if the tokenizer gives the variant the original's tokens.
    is_reversal bool: The original got its label, and the variant the opposite.
  tests:
    - name: reversals_are_clean
      description: A reversal is a valid pair whose margin goes from above 0 to below it.
      holds: is_reversal = (is_valid and original_margin > 0 and variant_margin < 0)
    - name: rounds_are_on_train
      description: Only train stories take part in a round.
      holds: (round is not null) = (split = 'train')
