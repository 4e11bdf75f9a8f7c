select
    study,
    variant_id,
    stage,
    draw,
    original_agrees,
    variant_opposes,
from invariance_finalists.draws
