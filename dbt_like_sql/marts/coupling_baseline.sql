select
    study,
    question_id,
    letter,
    is_correct,
    gold_probability,
    label_mass,
    probabilities,
from coupling_base_answers.answers
