select
    study,
    signal,
    target,
    method,
    n_items,
    n_targets,
    auroc,
    auroc_lo,
    auroc_hi,
from order_stats.signals
