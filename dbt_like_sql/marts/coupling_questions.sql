select
    study,
    question_id,
    stem_id,
    split,
    question,
    options,
    gold,
from coupling_questions.questions
