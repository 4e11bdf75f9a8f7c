select
    study,
    cell,
    rubric_id,
    kind,
    descriptor,
    pattern,
    measure,
from bank.rubrics
