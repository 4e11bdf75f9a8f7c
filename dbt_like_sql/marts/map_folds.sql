select
    study,
    layer,
    fold,
    n_rows,
    n_features,
    penalty,
    dof,
    is_capped,
from mapshift.folds
