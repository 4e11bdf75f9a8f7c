select
    study,
    stage,
    cell,
    value,
    n_draws,
    n_hit_base_cap,
    n_hit_raised_cap,
    raised_share,
from secondary.cap_sufficiency
