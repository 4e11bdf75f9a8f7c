select
    study,
    signal,
    target,
    threshold,
    escalated,
    caught,
    caught_lo,
    caught_hi,
from order_stats.curves
