select
    study,
    pair_id,
    cell,
    carrier,
    value_a,
    value_b,
    context_a,
    context_b,
    locus,
    is_intact,
    len_delta,
from bank.pairs
