select
    study,
    cell,
    pair_id,
    slot,
    arm,
    donor_cell,
    donor_context_id,
    donor_value,
    donor_kind,
    excluded_reason,
from bank.donors
