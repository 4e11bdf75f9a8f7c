select
    study,
    cell,
    slot,
    arm,
    layer,
    is_read_layer,
    n_pairs,
    f_act_mean,
    f_beh_mean,
    is_screened,
from secondary.f_act_layers
