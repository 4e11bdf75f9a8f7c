select
    study,
    direction,
    slot,
    conjunct,
    n_carriers,
    mean_score,
from ladder_reads.conjuncts
