select
    study,
    split,
    story_id,
    text,
    label,
from invariance_stories.stories
