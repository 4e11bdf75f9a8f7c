select
    study,
    story_id,
    variant_id,
    n_yes,
    n_no,
    n_unsure,
    verdict,
from invariance_ratings.equivalence
