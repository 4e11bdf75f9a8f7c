select
    study,
    cell,
    layer,
    predictor,
    metric,
    n_pairs,
    accuracy,
    lo,
    hi,
    null_lo,
    null_hi,
from mapshift.choice
