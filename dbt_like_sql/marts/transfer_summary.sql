select
    study,
    other_study,
    family,
    n_units,
    spearman,
    spearman_lo,
    spearman_hi,
    warnings,
    spearman_without_cap_hits,
    escalates,
    measure,
from transfer.summary
