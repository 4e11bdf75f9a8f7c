select
    study,
    arm,
    layer,
    is_read_layer,
    n_units,
    rho,
    p,
from secondary.act_agreement
