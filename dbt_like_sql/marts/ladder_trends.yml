materialized: view
grain: One kind of direction and slot, with the trend of F over the rungs.
key: [study, family]
columns:
  study: {type: string, description: The study's name.}
  family: {type: string, description: "Such as `install-ce`."}
  n_rungs: {type: int64, description: Those with a steered F.}
  n_carriers: {type: int64, description: Carriers behind it.}
  rho: {type: double, description: "Spearman's, of rank and mean F_target. Null under three rungs."}
  p_one_sided:
    type: double
    description: "Of a trend at least as steep, with rungs permuted within carriers."
  p_two_sided: {type: double, description: Of one at least as far from 0.}
  p_holm:
    type: double
    description: "The one-sided p, adjusted over all families, untestable ones included."
