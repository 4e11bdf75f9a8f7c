select
    study,
    frame,
    template,
    answer_order,
    name,
    n_finalists,
    n_agreeing,
    n_reversals,
from invariance_stats.check_rates
