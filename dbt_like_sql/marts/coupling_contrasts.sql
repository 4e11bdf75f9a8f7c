select
    study,
    stage,
    split,
    condition,
    other_condition,
    difference,
    lo,
    hi,
    question_lo,
    question_hi,
    seed_lo,
    seed_hi,
from coupling_stats.contrasts
