select
    study,
    model,
    arm,
    n_answers,
    n_long_enough,
    n_coherent,
    n_fragments_unscored,
    n_correlated,
    whole_rho,
from decay_stats.retention
