with stages as (
    select * from coupling_sft.losses
    union all by name
    select * from coupling_instruction.losses
    union all by name
    select * from coupling_dpo.losses
    union all by name
    select * from coupling_lora.losses
)

select
    study,
    condition,
    seed,
    stage,
    step,
    loss,
    grad_norm,
    learning_rate,
from stages
