"""Run Student's test of paired differences, where there are too few for a permutation test."""

import math

import numpy as np
from numpy.typing import ArrayLike

_ROUNDING = 1e-9
_NEGLIGIBLE = 0.1  # of the largest difference: a smaller one is a tie with some noise on it


def paired_t_p(differences: ArrayLike) -> float:
    """Return the one-sided p that the mean of n differences is above 0. It is at least 4^-n.

    Student's p is too small on scores of 0 or 1, and 0 on equal differences. So it is raised to
    the chance of the differences' signs, had each of the two scores been a fair coin.
    """
    from scipy.special import bdtr, stdtr  # slow to load

    sample = np.asarray(differences, dtype=np.float64)
    least = max(_NEGLIGIBLE * np.abs(sample).max(), _ROUNDING)
    n, signs = len(sample), int((sample > least).sum() - (sample < -least).sum())
    error = float(sample.std(ddof=1)) / math.sqrt(n)
    student = float(stdtr(n - 1, -sample.mean() / error)) if error else 0.0
    return max(student, float(bdtr(n - signs, 2 * n, 0.5)))
