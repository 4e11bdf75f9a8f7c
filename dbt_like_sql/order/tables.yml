order_items:
  stored: order_items.items
  grain: One question, with its options in the canonical order.
  key: [item_id]
  columns:
    item_id string: As given, or else made from its text.
    regime string: The item's regime, or `unlabelled`.
    question string: Its text.
    options list<string>: After balancing.
    n_options int64: The number of options.
    gold int64: The right option's position, from 0.
    soft_labels list<double>: A share for each option, if they were given.
    rotation int64: The position in the file of the option that is now first.
    source string: The file and line.

order_left_out:
  stored: order_items.left_out
  grain: One question that is left out, since its options cannot be reordered.
  key: [item_id]
  columns:
    item_id string: As given, or else made from its text.
    reason string: "`refers to other options` or `repeats another option`."
    option string: The first option that does.
    question string: Its text.
    source string: The file and line.

order_readouts:
  stored: order_readouts.readouts
  grain: One answer slot of one forward pass.
  key: [item_id, ordering]
  columns:
    item_id string: The item, or the size of a content-free prompt.
    ordering string: "`shift_0` and so on, `mirror_forward`, `mirror_reversed` or `content_free`."
    probabilities list<double>: Of each option, in the canonical order, normalised over the labels.
    logprobs list<double>: Of each label, as shown, normalised over the vocabulary.
    mass double: The share of the whole distribution that the labels have.

order_predictions:
  stored: order_scores.predictions
  grain: One method's answer to one item.
  key: [item_id, method]
  columns:
    item_id string: The item.
    method string: "`canonical`, `null_prior`, `pride`, `cyclic`, `mirror_canvas` or `mirror_two_pass`."
    regime string: The item's regime, or `unlabelled`.
    n_options int64: The number of options.
    probabilities list<double>: Of each option, in the canonical order.
    answer int64: The likeliest option, from 0. Null in a tie.
    is_correct bool: Whether that is the right one. False in a tie.
    brier double: The squared errors, summed over the options.
    soft_tvd double: The total variation distance from the soft labels.
    entropy double: Over its maximum.
    passes int64: Forward passes.
    flipped bool: Whether a cyclic shift changes the answer. Of one-pass methods only.
    cyclic_jsd double: The Jensen-Shannon divergence of the shifts, in nats.
    cyclic_max_tvd double: The largest distance between two shifts.
    correct_by_position list<bool>: Whether it is right with the right answer shifted to each position.
    forward_entropy double: Of the mirror's forward slot, over its maximum.
    mirror_tvd double: The distance between the forward and reversed slots.
    mirror_jsd double: Their Jensen-Shannon divergence, in nats.
    mirror_normalised_jsd double: That over ln 2.
    mirror_disagreed bool: Whether their winners differ.
    credit double: What it adds to accuracy. 1 or 0, or 1/k if the right option ties among k.
    credit_by_position list<double>: The same with the right answer shifted to each position.

order_decisions:
  stored: order_scores.decisions
  grain: One item under one escalation rule.
  key: [item_id, rule]
  columns:
    item_id string: The item.
    rule string: "`entropy`, `forward_entropy`, `mirror_jsd` or `mirror_tvd`."
    regime string: The item's regime, or `unlabelled`.
    method string: The method whose answers count as right or wrong.
    escalated bool: Whether the rule escalates it.
    is_error bool: Whether that method's answer is wrong.
    flipped bool: Whether a shift changes the canonical answer.

order_priors:
  stored: order_scores.priors
  grain: One position's share of a prior.
  key: [method, n_options, position]
  columns:
    method string: "`null_prior` or `pride`."
    n_options int64: The number of options.
    position int64: A place in the list of options, from 0.
    prior double: As it is divided out. The null prior is one pass, and has no interval.
    prior_lo double: The lower end of its interval.
    prior_hi double: The upper end.
    unsmoothed double: The null prior as it was measured.
    bias_ratio double: The prior over an even share.
    entropy double: Of the whole prior, in nats.
    n_items int64: The items that it was estimated on.

order_methods:
  stored: order_stats.methods
  grain: One way of reading an answer, over all items.
  key: [method]
  columns:
    method string: "`canonical`, `null_prior`, `pride`, `cyclic`, `mirror_canvas` or `mirror_two_pass`."
    n_items int64: Items behind it.
    accuracy double: The share of items answered rightly.
    accuracy_lo double: The lower end of its interval.
    accuracy_hi double: The upper end.
    brier double: The mean of the squared errors, summed over the options.
    brier_lo double: The lower end of its interval.
    brier_hi double: The upper end.
    n_soft int64: Items with soft labels.
    soft_tvd double: The mean total variation distance from the soft labels.
    soft_tvd_lo double: The lower end of its interval.
    soft_tvd_hi double: The upper end.
    entropy double: The answer's mean entropy, over its maximum.
    entropy_lo double: The lower end of its interval.
    entropy_hi double: The upper end.
    flip_rate double: The share whose answer a cyclic shift changes. Of one-pass methods only.
    flip_rate_lo double: The lower end of its interval.
    flip_rate_hi double: The upper end.
    cyclic_jsd double: The mean Jensen-Shannon divergence of the shifts, in nats. Likewise.
    cyclic_jsd_lo double: The lower end of its interval.
    cyclic_jsd_hi double: The upper end.
    mirror_tvd double: The mean distance between the forward and reversed slots. Of the mirror only.
    mirror_tvd_lo double: The lower end of its interval.
    mirror_tvd_hi double: The upper end.
    mirror_jsd double: Their mean Jensen-Shannon divergence, in nats.
    mirror_jsd_lo double: The lower end of its interval.
    mirror_jsd_hi double: The upper end.
    accuracy_change double: Its accuracy less the canonical one, paired by item.
    accuracy_change_lo double: The lower end of its interval.
    accuracy_change_hi double: The upper end.
    brier_change double: The same for the Brier score.
    brier_change_lo double: The lower end of its interval.
    brier_change_hi double: The upper end.
    recall_sd double: The standard deviation of accuracy over gold positions, at the commonest size.
    recall_sd_lo double: The lower end of its interval.
    recall_sd_hi double: The upper end.
    latency_ms double: The mean time for one item alone.
    latency_ms_lo double: The lower end of its interval.
    latency_ms_hi double: The upper end.
    passes double: Forward passes for an item, on average.
    setup_passes int64: Content-free passes, made once for all items.
    chance double: The accuracy of guessing.

order_regimes:
  stored: order_stats.regimes
  grain: One regime and method.
  key: [regime, method]
  columns:
    regime string: The item's regime, or `unlabelled`.
    method string: "`canonical`, `null_prior`, `pride`, `cyclic`, `mirror_canvas` or `mirror_two_pass`."
    n_items int64: Items behind it.
    accuracy double: The share of items answered rightly.
    accuracy_lo double: The lower end of its interval.
    accuracy_hi double: The upper end.
    brier double: The mean of the squared errors, summed over the options.
    brier_lo double: The lower end of its interval.
    brier_hi double: The upper end.
    n_soft int64: Items with soft labels.
    soft_tvd double: The mean total variation distance from the soft labels.
    soft_tvd_lo double: The lower end of its interval.
    soft_tvd_hi double: The upper end.
    entropy double: The answer's mean entropy, over its maximum.
    entropy_lo double: The lower end of its interval.
    entropy_hi double: The upper end.
    flip_rate double: The share whose answer a cyclic shift changes. Of one-pass methods only.
    flip_rate_lo double: The lower end of its interval.
    flip_rate_hi double: The upper end.
    cyclic_jsd double: The mean Jensen-Shannon divergence of the shifts, in nats. Likewise.
    cyclic_jsd_lo double: The lower end of its interval.
    cyclic_jsd_hi double: The upper end.
    mirror_tvd double: The mean distance between the forward and reversed slots. Of the mirror only.
    mirror_tvd_lo double: The lower end of its interval.
    mirror_tvd_hi double: The upper end.
    mirror_jsd double: Their mean Jensen-Shannon divergence, in nats.
    mirror_jsd_lo double: The lower end of its interval.
    mirror_jsd_hi double: The upper end.

order_positions:
  stored: order_stats.positions
  grain: One one-pass method, with every item's right answer shifted to one position.
  key: [method, n_options, position]
  columns:
    method string: "`canonical`, `null_prior` or `pride`."
    n_options int64: The number of options.
    position int64: A place in the list of options, from 0.
    n_items int64: Items behind it. PriDe's leave out those that gave its prior.
    accuracy double: The share of items answered rightly.
    accuracy_lo double: The lower end of its interval.
    accuracy_hi double: The upper end.

order_escalation:
  stored: order_stats.escalation
  grain: One escalation rule, with what it costs and catches.
  key: [rule]
  columns:
    rule string: "`entropy`, `forward_entropy`, `mirror_jsd` or `mirror_tvd`."
    method string: The method whose answers count as right or wrong.
    n_items int64: Items behind it.
    n_errors int64: Those that the method gets wrong.
    n_flips int64: Those whose canonical answer a shift changes.
    escalated double: The share of items escalated.
    escalated_lo double: The lower end of its interval.
    escalated_hi double: The upper end.
    errors_caught double: The share of errors escalated. Null without errors.
    errors_caught_lo double: The lower end of its interval.
    errors_caught_hi double: The upper end.
    flips_caught double: The share of flips escalated. Null without flips.
    flips_caught_lo double: The lower end of its interval.
    flips_caught_hi double: The upper end.
    kept_accuracy double: Accuracy on the items that are not escalated.
    kept_accuracy_lo double: The lower end of its interval.
    kept_accuracy_hi double: The upper end.

order_signals:
  stored: order_stats.signals
  grain: One signal of doubt, as a detector of errors or of flips.
  key: [signal, target]
  columns:
    signal string: "`entropy`, `mirror_entropy`, `mirror_jsd`, `mirror_tvd` or `cyclic_jsd`."
    target string: "`errors`, or `flips` of the canonical answer."
    method string: The method whose answers count as right or wrong.
    n_items int64: Items behind it.
    n_targets int64: The errors or flips among them.
    auroc double: 0.5 is chance. Null if no item is a target, or all are.
    auroc_lo double: The lower end of its interval.
    auroc_hi double: The upper end.

order_curves:
  stored: order_stats.curves
  grain: One signal and target, at one threshold.
  key: [signal, target, threshold]
  columns:
    signal string: "`entropy`, `mirror_entropy`, `mirror_jsd`, `mirror_tvd` or `cyclic_jsd`."
    target string: "`errors`, or `flips` of the canonical answer."
    threshold double: Items at or above it are escalated.
    escalated double: The share of items escalated.
    caught double: The share of the targets among them.
    caught_lo double: The lower end of its interval.
    caught_hi double: The upper end.
