with

draws as (
    select
        scores.pair_id,
        scores.slot,
        scores.arm,
        scores.draw,
        max(scores.score) filter (scores.rubric_id = rubrics.rubric_a) as score_a,
        max(scores.score) filter (scores.rubric_id = rubrics.rubric_b) as score_b,
        max(scores.score) filter (scores.rubric_kind = 'coherence') as coherence,
    from judge_scores.scores as scores
    left join bank.pair_rubrics as rubrics on scores.pair_id = rubrics.pair_id
    group by scores.pair_id, scores.slot, scores.arm, scores.draw
)

select
    pair_id,
    slot,
    arm,
    draw,
    score_a,
    score_b,
    is_coherent(coherence) as is_coherent,
    contrast(score_a, score_b, coherence) as delta,
from draws
