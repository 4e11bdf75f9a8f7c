"""F_act is how far a patch moves the answer's states, as a fraction of a full context swap."""

import numpy as np
from numpy.typing import NDArray


class Swap:
    """A swap leads from a pair's floor to its ceiling. Answer states are [draws, layers, hidden].

    Empty answers must be gone, and `floor` in draw order. A patch's shift and the axis that it is
    projected on both start at the floor, whose sampling noise would count as agreement if they
    shared it. So one starts at the even draws and the other at the odd ones, both ways round.
    """

    def __init__(self, floor: NDArray[np.floating], ceiling: NDArray[np.floating]) -> None:
        self._shape = floor.shape[1:]
        self._check(floor, ceiling)
        self._halves = []  # each the start of a shift, and the axis from the other half
        if len(ceiling) > 0 and len(floor) >= 2:
            with np.errstate(invalid="ignore"):
                target, even, odd = map(_mean, (ceiling, floor[0::2], floor[1::2]))
                self._halves = [(even, target - odd), (odd, target - even)]

    def fraction(self, patched: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return F_act at every layer. It is NaN without a patched draw, a ceiling draw and two
        floor draws, and at any layer whose axis is zero or whose states are not finite."""
        self._check(patched)
        if len(patched) == 0 or not self._halves:
            return np.full(self._shape[0], np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            reached = _mean(patched)
            one, other = (_along(reached - start, axis) for start, axis in self._halves)
            fraction = (one + other) / 2
        return np.where(np.isfinite(fraction), fraction, np.nan)

    def _check(self, *states: NDArray[np.floating]) -> None:
        shapes = [each.shape for each in states]
        if any(len(shape) != 3 or shape[1:] != self._shape for shape in shapes):
            raise ValueError(
                f"answer states must share [draws, layers, hidden], but are {shapes} where a "
                f"floor draw is {self._shape}"
            )


def _mean(states: NDArray[np.floating]) -> NDArray[np.float64]:
    return states.mean(axis=0, dtype=np.float64)


def _along(shift: NDArray[np.float64], axis: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.vecdot(shift, axis) / np.vecdot(axis, axis)
