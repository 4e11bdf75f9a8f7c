"""Student's test of paired differences, for fewer of them than a permutation test needs."""

import math

import numpy as np
from numpy.typing import ArrayLike


def paired_t_p(differences: ArrayLike) -> float:
    """Twice the one-sided p that the mean is above 0, and so 1 for a mean that is not."""
    from scipy.special import stdtr  # slow to load

    sample = np.asarray(differences, dtype=np.float64)
    n, mean = len(sample), float(sample.mean())
    if mean <= 1e-9:
        return 1.0
    error = float(sample.std(ddof=1)) / math.sqrt(n)
    return max(2 * float(stdtr(n - 1, -mean / error)) if error else 0.0, least_paired_t_p(n))


def least_paired_t_p(n: int) -> float:
    """Equal differences have no spread, and yet two like arms with scores of 0 or 1 give a
    difference of 1 as often as once in four."""
    return 2 * 0.25**n
