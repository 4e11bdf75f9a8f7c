select
    study,
    carrier,
    n_tokens_explicit,
    n_tokens_omitted,
    is_equal,
from bank.plain_render
