select
    study,
    item_id,
    reason,
    option,
    question,
    source,
from order_items.left_out
