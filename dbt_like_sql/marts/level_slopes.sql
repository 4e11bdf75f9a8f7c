select
    study,
    series,
    first_cell,
    slot,
    n,
    slope_mean,
    slope_lo,
    slope_hi,
from secondary.level_slopes
