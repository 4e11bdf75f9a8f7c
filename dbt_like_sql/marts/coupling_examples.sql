select
    study,
    condition,
    example,
    question_id,
    system,
    "user",
    answer,
    n_answer_tokens,
from coupling_examples.examples
