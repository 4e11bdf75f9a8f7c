"""The `stage2` block of a study file."""

from eps_dagster.settings import Settings


class Stage2Settings(Settings):
    enabled: bool = True
