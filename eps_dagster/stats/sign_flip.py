"""Run the permutation test of paired differences, in which a cluster's signs flip together."""

from collections.abc import Hashable, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eps_dagster.stats.means import cluster_codes

_MAX_EXACT = 30
_ROUNDING = 1e-9  # so that the same values, summed in another order, still tie


def sign_flip_p(differences: ArrayLike, clusters: Sequence[Hashable] | None = None) -> float:
    """Return the one-sided p that the mean difference is above 0: with C clusters, at least 2^-C.

    It is exact up to 30 clusters whose sum is not zero, and for any number of sums of one size.
    Otherwise it is the normal approximation, corrected for continuity.
    """
    from scipy.special import bdtr  # slow to load

    sample = np.asarray(differences, dtype=np.float64)
    if not np.isfinite(sample).all():
        raise ValueError("a sign-flip test needs finite differences: drop incomplete pairs first")
    sums = np.bincount(cluster_codes(clusters, len(sample)), sample)
    sums = sums[np.abs(sums) > _ROUNDING]
    if len(sums) > _MAX_EXACT:
        if np.ptp(np.abs(sums)) <= _ROUNDING:
            return float(bdtr((sums < 0).sum(), len(sums), 0.5))
        z = (sums.sum() - np.median(np.abs(sums))) / np.sqrt(sums @ sums)
        return NormalDist().cdf(-float(z))
    # Flipping a subset leaves the total as high or higher if that subset sums to at most 0.
    left, right = _subset_sums(sums[::2]), np.sort(_subset_sums(sums[1::2]))
    return int(np.searchsorted(right, _ROUNDING - left).sum()) / 2 ** len(sums)


def _subset_sums(values: np.ndarray) -> NDArray[np.float64]:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums
