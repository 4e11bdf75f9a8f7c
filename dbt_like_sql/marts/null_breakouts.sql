select
    study,
    cell,
    slot,
    arm,
    donor,
    n,
    f_beh_mean,
    f_beh_lo,
    f_beh_hi,
    pooled_excludes_zero,
from secondary.null_breakouts
