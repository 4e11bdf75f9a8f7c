select
    study,
    split,
    story_id,
    variant_id,
    family,
    source,
    operation,
    original,
    text,
    label,
    original_margin,
    variant_margin,
from invariance_finalists.finalists
