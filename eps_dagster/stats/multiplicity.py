"""Control the family-wise error rate."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Return Holm's step-down adjusted p values of one family, in the order given."""
    raw = np.asarray(p_values, dtype=np.float64)
    if not ((raw >= 0) & (raw <= 1)).all():
        raise ValueError("p values lie between 0 and 1: leave untested members out of the family")
    ascending = np.argsort(raw)
    num_remaining = np.arange(len(raw), 0, -1)
    adjusted = np.empty_like(raw)
    adjusted[ascending] = np.maximum.accumulate(np.minimum(1.0, num_remaining * raw[ascending]))
    return adjusted
