select
    study,
    condition,
    n_examples,
    n_questions,
    n_personas,
    mean_answer_tokens,
from coupling_checks.balance
