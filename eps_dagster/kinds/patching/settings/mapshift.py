"""Define the `mapshift` block of a study file. The intervals' level is `stats.confidence`."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from eps_dagster.kinds.patching.settings.stage2 import Depth
from eps_dagster.settings import Settings


class RidgeSettings(Settings):
    min_penalty: float = Field(default=1e-2, gt=0)
    max_penalty: float = Field(default=1e4, gt=0)
    num_penalties: int = Field(default=13, ge=1)
    """Cross-validation chooses among this many, evenly spaced in the logarithm. The calibrated map
    multiplies them by the width of a state."""

    max_dof_share: float = Field(default=0.9, gt=0, le=1)
    """The published rule passes over a penalty that leaves more degrees of freedom than this share
    of the rows."""

    @property
    def penalties(self) -> np.ndarray:
        return np.geomspace(self.min_penalty, self.max_penalty, self.num_penalties)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_penalty > self.max_penalty:
            raise ValueError("min_penalty may not exceed max_penalty")
        return self


class MapShiftSettings(Settings):
    enabled: bool = True
    ridge: RidgeSettings = RidgeSettings()

    neighbours: tuple[PositiveInt, ...] = Field(default=(1, 5, 10), min_length=1)
    """These are the k of retrieval. The figures show the middle one."""

    choice_null_draws: int = Field(default=10_000, ge=20, le=100_000)
    """The forced choice's null band uses this many deranged and relabelled pairings."""

    bootstrap_draws: int = Field(default=10_000, ge=100, le=1_000_000)
    """The published forced choice's intervals resample (cell, carrier) clusters this often."""

    shift_null_draws: int = Field(default=1_000, ge=20, le=100_000)
    """The shift's null band uses this many derangements of the carriers."""

    refits: int = Field(default=5, ge=1)
    """The shift's second null fits this many maps to deranged contexts. Calibrated estimators fit
    at least as many as make their range a band of the stated level."""

    refit_depths: tuple[Depth, ...] = (16 / 32, 22 / 32, 30 / 32)
    """They are fitted at these layers, given as fractions of the stack."""

    seed: int = Field(default=21626, ge=0)
    """It seeds the intervals and the nulls."""
