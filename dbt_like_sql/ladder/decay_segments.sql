with

answer_scores as (
    select rollout_id, rubric_id, rubric_kind, score from anchor_scores.scores
    union all
    select rollout_id, rubric_id, rubric_kind, score from judge_scores.scores
),

-- A partition reads one install, whose B is the persona.
answers as (
    select
        rollout_id,
        max(score) filter (rubric_kind = 'coherence') as coherence,
        max(score) filter (rubric_id in (select rubric_b from bank.pair_rubrics)) as whole_score,
    from answer_scores
    group by rollout_id
)

select
    getvariable('model') as model,
    fragments.rung,
    fragments.slot,
    fragments.arm,
    fragments.carrier,
    fragments.rollout_id,
    fragments.segment,
    scores.score / 100 as score,
    answers.whole_score / 100 as whole_score,
    answers.coherence,
    fragments.n_tokens,
    fragments.cap_hit,
    fragments.text,
    scores.missing_reason,
    scores.reasoning,
from fragments.fragments as fragments
left join fragment_scores.scores as scores on fragments.fragment_id = scores.rollout_id
left join answers on fragments.rollout_id = answers.rollout_id
order by fragments.carrier, fragments.rollout_id, fragments.segment
