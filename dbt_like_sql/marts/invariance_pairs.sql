with

tested as (
    select * from invariance_search.pairs
    union all by name
    select * from invariance_held_out.pairs
)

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
    round,
    original,
    label,
    original_margin,
    variant_margin,
    shift,
    label_mass,
    is_valid,
    is_reversal,
from tested
