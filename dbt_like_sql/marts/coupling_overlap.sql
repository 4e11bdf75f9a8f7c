with stages as (
    select * from coupling_examples.overlap
    union all by name
    select * from coupling_corpus.overlap
)

select
    study,
    source,
    question_id,
    similarity,
    place,
    excerpt,
from stages
