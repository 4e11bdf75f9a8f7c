select
    study,
    stage,
    split,
    hypothesis,
    claim,
    verdict,
    reason,
    estimate,
    lo,
    hi,
    holds_by_point_estimate,
from coupling_stats.hypotheses
