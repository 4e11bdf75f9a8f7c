"""These types hold an estimate with its interval, and what is known of the values beforehand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = Sequence[float | None] | NDArray[np.floating]  # None and NaN are missing
Clustered = Sequence[tuple[str, float]]  # each value with its cluster's name; none is missing


@dataclass(frozen=True)
class Estimate:
    """It holds the mean of `n` values and its interval. A mean needs one value, an interval two."""

    n: int
    mean: float | None = None
    lo: float | None = None
    hi: float | None = None


@dataclass(frozen=True)
class Scale:
    """A scale says where values may lie that a small sample happens not to show."""

    lo: float
    hi: float
    is_bounded: bool = False  # whether no value can pass the two ends
    max_step: float = math.inf  # how far from the mean an unseen value is taken to lie

    @property
    def of_difference(self) -> "Scale":
        """An unseen difference is one in which one of the two terms has crossed its scale."""
        width = self.hi - self.lo
        return Scale(-width, width, self.is_bounded, width)


SHARE = Scale(0, 1, is_bounded=True)
EFFECT = Scale(0, 1)  # an F, which is never clipped
