select
    study,
    cell,
    layer,
    arm,
    predictor,
    n_cells,
    n_pairs,
    cosine,
    deranged_lo,
    deranged_hi,
    refit_min,
    refit_max,
from mapshift.shift
