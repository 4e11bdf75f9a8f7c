select
    study,
    direction,
    slot,
    arm,
    carrier,
    pair_id,
    f_target,
    f_act,
    margin_shift,
from ladder_reads.measures
