select
    study,
    cell,
    slot,
    arm,
    pair_id,
    margin,
    floor_margin,
    shift,
from margin.margins
