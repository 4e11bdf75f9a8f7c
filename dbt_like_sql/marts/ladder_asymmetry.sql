select
    study,
    rung,
    slot,
    n_carriers,
    difference_mean,
    difference_lo,
    difference_hi,
from ladder_stats.asymmetry
