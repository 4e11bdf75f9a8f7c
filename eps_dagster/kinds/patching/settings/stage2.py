"""Define the `stage2` block of a study file. Its selection takes its thresholds from `stats`."""

from typing import Annotated

from pydantic import Field, field_validator

from eps_dagster.judge.audits import AuditSettings
from eps_dagster.settings import Settings

Depth = Annotated[float, Field(ge=0, le=1)]


class Stage2Settings(Settings):
    enabled: bool = True

    max_units: int = Field(default=12, ge=1)
    """Of the units that pass the selection, this many with the largest steered F_act go on."""

    audits: AuditSettings | None = None
    """These drop answers from the selection. None takes a rules judge's own, or the defaults."""

    depths: tuple[Depth, ...] = Field(
        default=tuple(layer / 32 for layer in (9, 15, 16, 19, 23, 25, 30)), min_length=1
    )
    """These layers are edited, given as fractions of the stack."""

    doses: tuple[float, ...] = Field(default=(1.0, 4.0), min_length=1)
    """A dose multiplies the donor's state minus the recipient's."""

    temperature: float = Field(default=0.0, ge=0)
    """0 is greedy. The cap and the seed are the study's."""

    draws: int = Field(default=1, ge=1)
    """Each pair, arm, layer and dose gets this many answers. They need a temperature to differ."""

    @field_validator("depths", "doses")
    @classmethod
    def _ascending_and_distinct(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(values)))
