with stages as (
    select * from coupling_sft_answers.answers
    union all by name
    select * from coupling_instruction_answers.answers
    union all by name
    select * from coupling_dpo_answers.answers
    union all by name
    select * from coupling_lora_answers.answers
)

select
    study,
    condition,
    seed,
    stage,
    question_id,
    letter,
    is_correct,
    gold_probability,
    label_mass,
    probabilities,
from stages
