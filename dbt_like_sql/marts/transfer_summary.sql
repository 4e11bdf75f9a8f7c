select
    study,
    other_study,
    family,
    n_units,
    spearman,
    spearman_lo,
    spearman_hi,
    warnings,
from transfer.summary
