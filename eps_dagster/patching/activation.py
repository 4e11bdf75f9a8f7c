"""F_act: how far a patch moves the answer's states, as a fraction of a full context swap."""

import numpy as np
from numpy.typing import NDArray


def activation_fraction(
    patched: NDArray[np.floating], floor: NDArray[np.floating], ceiling: NDArray[np.floating]
) -> NDArray[np.float64]:
    """F_act of one pair at every layer, from answer states of shape [draws, layers, hidden].

    Empty answers must be gone, and `floor` in draw order. The shift and the axis that it is
    projected on both start at the floor, whose sampling noise would count as agreement if they
    shared it. So one starts at the even draws and the other at the odd ones, both ways round.

    The result is NaN without a patched draw, a ceiling draw and two floor draws, and at any layer
    whose axis is zero or whose states are not finite.
    """
    shapes = [states.shape for states in (patched, floor, ceiling)]
    if any(len(shape) != 3 or shape[1:] != floor.shape[1:] for shape in shapes):
        raise ValueError(f"answer states must share [draws, layers, hidden], but are {shapes}")
    if len(patched) == 0 or len(ceiling) == 0 or len(floor) < 2:
        return np.full(floor.shape[1], np.nan)

    with np.errstate(divide="ignore", invalid="ignore"):
        reached, target, even, odd = (
            states.mean(axis=0, dtype=np.float64)
            for states in (patched, ceiling, floor[0::2], floor[1::2])
        )
        fraction = (_along(reached - even, target - odd) + _along(reached - odd, target - even)) / 2
    return np.where(np.isfinite(fraction), fraction, np.nan)


def _along(shift: NDArray[np.float64], axis: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.vecdot(shift, axis) / np.vecdot(axis, axis)
