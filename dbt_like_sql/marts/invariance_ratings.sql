select
    study,
    variant_id,
    rater,
    equivalent,
    note,
from invariance_ratings.ratings
