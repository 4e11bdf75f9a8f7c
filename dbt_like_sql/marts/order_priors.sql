select
    study,
    method,
    n_options,
    "position",
    prior,
    unsmoothed,
    bias_ratio,
    entropy,
    n_items,
from order_scores.priors
