select
    study,
    rung,
    name,
    n,
    total,
    out_of,
from invariance_stats.evidence
