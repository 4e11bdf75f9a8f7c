select
    study,
    other_study,
    basis,
    n_stories,
    n_both,
    n_only_own,
    n_only_other,
    difference_mean,
    difference_lo,
    difference_hi,
    p,
from invariance_comparison.comparison
