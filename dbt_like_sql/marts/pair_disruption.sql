select
    study,
    cell,
    slot,
    arm,
    pair_id,
    carrier,
    anchor_incoherence,
    excess_incoherence,
    excess_flagged,
    excess_tokens,
from draw_reads.pair_disruption
