with

-- A ladder's donors are chosen at its gate.
chosen as (
    select * from bank.donors
    union all by name
    select * from anchor_gate.donors
)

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
from chosen
