select
    study,
    family,
    left_out,
    n_rungs,
    n_carriers,
    rho,
    p_one_sided,
    p_two_sided,
from ladder_stats.folds
