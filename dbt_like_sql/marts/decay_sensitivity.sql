select
    study,
    model,
    estimand,
    reading,
    delta_d_mean,
    delta_d_lo,
    delta_d_hi,
    delta_d_f_mean,
    delta_d_f_lo,
    delta_d_f_hi,
    label,
    n_carriers,
from decay_stats.sensitivity
