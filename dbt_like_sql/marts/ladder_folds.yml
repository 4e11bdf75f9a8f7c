materialized: view
grain: One trend test without one carrier. It is descriptive, and not adjusted.
key: [study, family, left_out]
columns:
  study: {type: string, description: The study's name.}
  family: {type: string, description: "Such as `install-ce`."}
  left_out: {type: string, description: The carrier.}
  n_rungs: {type: int64, description: Those with a steered F.}
  n_carriers: {type: int64, description: Carriers behind it.}
  rho: {type: double, description: "Spearman's, of rank and mean F_target. Null under three rungs."}
  p_one_sided:
    type: double
    description: "Of a rho at least as high, with rungs permuted within carriers."
  p_two_sided: {type: double, description: Of one at least as far from 0.}
