select
    study,
    cell,
    slot,
    value_pair,
    layer,
    auc,
from probe.curves
