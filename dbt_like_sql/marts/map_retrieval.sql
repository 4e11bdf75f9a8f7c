select
    study,
    cell,
    layer,
    predictor,
    metric,
    k,
    hit_rate,
    chance,
from mapshift.retrieval
