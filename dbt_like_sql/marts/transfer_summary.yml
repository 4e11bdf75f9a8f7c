materialized: view
grain: Two studies, with the rank correlation of their units' steered F.
key: [study, other_study]
columns:
  study: The study's name.
  other_study: The study that it is compared with.
  family: The Holm family whose units are correlated.
  n_units: Those with a kept pair in both studies.
  spearman: Spearman's rho. Null under three units.
  spearman_lo: The lower end of its interval, which resamples pairs within units.
  spearman_hi: The upper end.
  warnings: Where the banks or the judges differ, or cap hits move rho.
  spearman_without_cap_hits: With this study's cap hits left out. Null without the secondary reads.
  escalates: Whether that loses rho, changes its sign, or moves it by over half its interval's width.
  measure: The F that is compared, `f_gain` if both studies tested it and otherwise `f_beh`.
