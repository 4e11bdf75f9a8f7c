"""The `mapshift` block of a study file."""

from eps_dagster.settings import Settings


class MapShiftSettings(Settings):
    enabled: bool = True
