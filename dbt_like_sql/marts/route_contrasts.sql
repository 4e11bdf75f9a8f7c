select
    study,
    route,
    cell,
    reference,
    slot,
    n_carriers,
    steered_mean,
    reference_mean,
    difference_mean,
    difference_lo,
    difference_hi,
from secondary.route_contrasts
