materialized: view
grain: One unit, with its causal verdict under two studies' judges.
key: [study, other_study, cell, slot]
columns:
  study: The study's name.
  other_study: The study that it is compared with.
  cell: The cell.
  slot: The slot.
  verdict: Under this study's judge.
  other_verdict: Under the other's.
  changed: Whether they differ.
  steered_mean: Steered F under this study's judge.
  other_steered_mean: Under the other's.
