select
    study,
    variant_id,
    n_screen,
    screen_original,
    screen_variant,
    n_confirm,
    confirm_original,
    confirm_variant,
    advanced,
    is_majority,
    is_strong,
from invariance_finalists.repeats
