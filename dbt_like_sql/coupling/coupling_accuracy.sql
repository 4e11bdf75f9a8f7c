with asked as (
    select study, question_id, split from coupling_questions where split = 'held_out'
    union all
    select study, question_id, 'full' as split from coupling_questions
)

select
    answers.study,
    answers.condition,
    answers.seed,
    answers.stage,
    asked.split,
    count(*) as n_questions,
    avg(answers.credit) as accuracy,
from coupling_answers as answers
inner join asked on answers.study = asked.study and answers.question_id = asked.question_id
group by answers.study, answers.condition, answers.seed, answers.stage, asked.split
