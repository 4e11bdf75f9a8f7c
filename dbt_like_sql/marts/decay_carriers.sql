select
    study,
    model,
    estimand,
    direction,
    slot,
    carrier,
    drop_steered,
    drop_ceiling,
    delta_d,
    delta_d_f,
    q1_gap,
from decay_stats.carriers
