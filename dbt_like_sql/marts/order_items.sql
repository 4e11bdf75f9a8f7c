select
    study,
    item_id,
    regime,
    question,
    options,
    n_options,
    gold,
    soft_labels,
    rotation,
    source,
from order_items.items
