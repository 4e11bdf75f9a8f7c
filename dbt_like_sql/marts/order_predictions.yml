materialized: view
grain: One method's answer to one item.
key: [study, item_id, method]
columns:
  study: The study's name.
  item_id: The item.
  method: "`canonical`, `null_prior`, `pride`, `cyclic`, `mirror_canvas` or `mirror_two_pass`."
  regime: The item's regime, or `unlabelled`.
  n_options: The number of options.
  probabilities: Of each option, in the canonical order.
  answer: The likeliest option, from 0. Null in a tie.
  is_correct: Whether that is the right one. False in a tie.
  brier: The squared errors, summed over the options.
  soft_tvd: The total variation distance from the soft labels.
  entropy: Over its maximum.
  passes: Forward passes.
  flipped: Whether a cyclic shift changes the answer. Of one-pass methods only.
  cyclic_jsd: The Jensen-Shannon divergence of the shifts, in nats.
  cyclic_max_tvd: The largest distance between two shifts.
  correct_by_position: Whether it is right with the right answer shifted to each position.
  forward_entropy: Of the mirror's forward slot, over its maximum.
  mirror_tvd: The distance between the forward and reversed slots.
  mirror_jsd: Their Jensen-Shannon divergence, in nats.
  mirror_normalised_jsd: That over ln 2.
  mirror_disagreed: Whether their winners differ.
  credit: What it adds to accuracy. 1 or 0, or 1/k if the right option ties among k.
  credit_by_position: The same with the right answer shifted to each position.
