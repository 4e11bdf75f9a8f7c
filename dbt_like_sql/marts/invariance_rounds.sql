select
    study,
    round,
    family,
    source,
    operation,
    weight,
    n_pairs,
    n_reversals,
from invariance_search.rounds
