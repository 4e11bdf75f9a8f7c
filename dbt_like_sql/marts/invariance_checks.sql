select
    study,
    variant_id,
    frame,
    template,
    answer_order,
    original_margin,
    variant_margin,
    is_reversal,
from invariance_checks.checks
