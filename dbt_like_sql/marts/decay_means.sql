select
    study,
    model,
    estimand,
    direction,
    slot,
    carrier,
    segment,
    steered,
    ceiling,
    floor,
    f,
from decay_stats.means
