select
    study,
    item_id,
    rule,
    regime,
    method,
    escalated,
    is_error,
    flipped,
from order_scores.decisions
