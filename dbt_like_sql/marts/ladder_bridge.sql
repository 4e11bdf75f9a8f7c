select
    study,
    direction,
    slot,
    arm,
    n_carriers,
    f_target_mean,
    f_netted_mean,
from ladder_reads.bridge
