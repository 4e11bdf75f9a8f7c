with

pairs as (
    select pair_id, context_a, context_b from bank.pairs where is_intact
),

sides as (
    select pair_id, 'floor' as side, context_a as context_id from pairs
    union all
    select pair_id, 'ceiling' as side, context_b as context_id from pairs
),

draws as (
    select
        sides.pair_id,
        sides.side,
        scores.draw,
        max(scores.score) filter (scores.rubric_id = rubrics.rubric_a) as score_a,
        max(scores.score) filter (scores.rubric_id = rubrics.rubric_b) as score_b,
        max(scores.score) filter (scores.rubric_kind = 'coherence') as coherence,
    from sides
    inner join anchor_scores.scores as scores on sides.context_id = scores.context_id
    left join bank.pair_rubrics as rubrics on sides.pair_id = rubrics.pair_id
    group by sides.pair_id, sides.side, scores.draw
)

select
    pair_id,
    side,
    draw,
    score_a,
    score_b,
    is_coherent(coherence) as is_coherent,
    contrast(score_a, score_b, coherence) as delta,
from draws
