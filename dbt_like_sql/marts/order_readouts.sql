select
    study,
    item_id,
    ordering,
    probabilities,
    logprobs,
    mass,
from order_readouts.readouts
