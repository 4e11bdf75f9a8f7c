materialized: view
grain: One basis on which two studies are paired.
key: [study, other_study, basis]
columns:
  study: {type: string, description: The study's name.}
  other_study: {type: string, description: "The study that `compare_with` names."}
  basis:
    type: string
    description: "`shared stories`, each with its own variants, or `shared variants` of stories that both got right."
  n_stories: {type: int64, description: The stories.}
  n_both: {type: int64, description: Affected in both studies.}
  n_only_own: {type: int64, description: Only in this one.}
  n_only_other: {type: int64, description: Only in the other.}
  difference_mean:
    type: double
    description: This study's share of affected stories less the other's.
  difference_lo: {type: double, description: The lower end of its interval.}
  difference_hi: {type: double, description: The upper end.}
  p: {type: double, description: "McNemar's test, two-sided, with near duplicates as one cluster. Null if no story differs."}
