select
    study,
    method,
    n_options,
    "position",
    n_items,
    accuracy,
    accuracy_lo,
    accuracy_hi,
from order_stats.positions
