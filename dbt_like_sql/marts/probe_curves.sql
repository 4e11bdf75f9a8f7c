select
    study,
    cell,
    slot,
    value_pair,
    layer,
    auc,
    null_lo,
    null_hi,
from probe.curves
