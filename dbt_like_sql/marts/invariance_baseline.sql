select
    study,
    split,
    story_id,
    frame,
    is_native,
    label,
    answer,
    agrees,
    margin,
    label_mass,
    prompt_key,
from invariance_baseline.baseline
