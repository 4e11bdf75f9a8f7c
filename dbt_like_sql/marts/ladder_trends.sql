select
    study,
    family,
    n_rungs,
    n_carriers,
    rho,
    p_one_sided,
    p_two_sided,
    p_holm,
from ladder_stats.trends
