with

stages as (
    select * from anchors.rollouts
    union all by name
    select * from grid.rollouts
    union all by name
    select * from stage2.rollouts
)

select
    study,
    rollout_id,
    stage,
    cell,
    slot,
    arm,
    layer,
    dose,
    pair_id,
    context_id,
    donor_context_id,
    draw,
    text,
    token_ids,
    n_tokens,
    stop_reason,
    cap_hit,
    injection_error,
    "partition",
from stages
