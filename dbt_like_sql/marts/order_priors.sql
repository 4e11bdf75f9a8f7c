select
    study,
    method,
    n_options,
    "position",
    prior,
    prior_lo,
    prior_hi,
    unsmoothed,
    bias_ratio,
    entropy,
    n_items,
from order_scores.priors
