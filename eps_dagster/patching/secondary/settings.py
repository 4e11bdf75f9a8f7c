"""The `secondary` block of a study file."""

from eps_dagster.settings import Settings


class SecondarySettings(Settings):
    enabled: bool = True
