select
    study,
    model,
    estimand,
    scope,
    measure,
    segment,
    value_mean,
    value_lo,
    value_hi,
    n_carriers,
from decay_stats.curves
