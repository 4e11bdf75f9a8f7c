with

stages as (
    select * from anchor_scores.scores
    union all by name
    select * from judge_scores.scores
    union all by name
    select * from stage2_scores.scores
    union all by name
    select * from conjunct_scores.scores
)

select
    study,
    rollout_id,
    rubric_id,
    rubric_kind,
    judge,
    score,
    missing_reason,
    transport,
    reasoning,
    cell,
    slot,
    arm,
from stages
