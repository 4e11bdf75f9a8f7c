select
    study,
    cell,
    slot,
    arm,
    n,
    shift_mean,
    shift_lo,
    shift_hi,
    is_validated,
from margin_stats.units
