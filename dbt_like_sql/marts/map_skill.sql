select
    study,
    cell,
    layer,
    predictor,
    n_contexts,
    r2,
from mapshift.skill
