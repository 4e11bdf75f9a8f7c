select
    study,
    split,
    story_id,
    variant_id,
    family,
    source,
    operation,
    span_start,
    removed,
    inserted,
    change,
    text,
from invariance_candidates.candidates
