with

draws as (
    select
        scores.rollout_id,
        max(scores.score) filter (scores.rubric_id = rubrics.rubric_a) as score_a,
        max(scores.score) filter (scores.rubric_id = rubrics.rubric_b) as score_b,
        max(scores.score) filter (scores.rubric_kind = 'coherence') as coherence,
    from stage2_scores.scores as scores
    left join bank.pair_rubrics as rubrics on scores.pair_id = rubrics.pair_id
    group by scores.rollout_id
)

select
    rollouts.pair_id,
    rollouts.slot,
    rollouts.arm,
    rollouts.layer,
    rollouts.dose,
    rollouts.draw,
    draws.score_a,
    draws.score_b,
    is_coherent(draws.coherence) as is_coherent,
    contrast(draws.score_a, draws.score_b, draws.coherence) as delta,
from stage2.rollouts as rollouts
left join draws on rollouts.rollout_id = draws.rollout_id
