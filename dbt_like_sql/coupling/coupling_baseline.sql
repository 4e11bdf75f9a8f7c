with ties as (
    select
        *,
        len(list_filter(probabilities, lambda p: p = list_max(probabilities))) as n_likeliest,
    from coupling_base_answers.answers
)

select
    study,
    question_id,
    case when n_likeliest = 1 then letter end as letter,
    n_likeliest = 1 and is_correct as is_correct,
    gold_probability,
    label_mass,
    probabilities,
    (gold_probability = list_max(probabilities))::int / n_likeliest as credit,
from ties
