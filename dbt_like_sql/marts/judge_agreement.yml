materialized: view
grain: One rubric, with two studies' judges compared on the same answers.
key: [study, other_study, cell, rubric]
columns:
  study: The study's name.
  other_study: The study that it is compared with.
  judge: This study's judge.
  other_judge: The other study's.
  cell: Null in the two pooled rows.
  rubric: A value of the cell, `all values` or `coherence`.
  n_items: Answers that both were asked about.
  n_scored: Of them, those that both scored.
  mean_score: This judge's, from 0 to 100.
  other_mean_score: The other judge's.
  mean_gap: The mean absolute difference.
  correlation: Pearson's r. Null if a judge's scores do not vary.
  agreement: The share on the same side of 50, or of the coherence threshold.
  kappa: Cohen's kappa for that share.
