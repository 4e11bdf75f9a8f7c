"""Run Wilcoxon's signed-rank test, against one control or against several at once."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The limits of SciPy 1.17's `method="auto"`, fixed here so that no p changes with its version.
_MAX_EXACT, _MAX_EXACT_WITH_TIES = 50, 13


def signed_rank_p(differences: ArrayLike) -> float:
    """Return the two-sided p of paired differences, or 1 if all are zero.

    It is exact up to 50 differences without tied magnitudes and up to 13 with them. Beyond that
    it is the normal approximation, corrected for ties and not for continuity.
    """
    from scipy import stats  # slow to load

    sample = np.asarray(differences, dtype=np.float64)
    if not np.isfinite(sample).all():
        raise ValueError("a signed-rank test needs finite differences: drop incomplete pairs first")
    nonzero = sample[sample != 0]
    has_ties = len(np.unique(np.abs(nonzero))) < len(nonzero)
    if len(nonzero) <= (_MAX_EXACT_WITH_TIES if has_ties else _MAX_EXACT):
        return _exact_p(nonzero)
    return float(stats.wilcoxon(nonzero, correction=False, method="asymptotic").pvalue)


def intersection_union_p(treated: ArrayLike, controls: Iterable[ArrayLike]) -> float:
    """Return the p that `treated` differs from every paired control: the largest single p."""
    sample = np.asarray(treated, dtype=np.float64)
    return max(signed_rank_p(sample - np.asarray(control, np.float64)) for control in controls)


def _exact_p(differences: NDArray[np.float64]) -> float:
    """Count the sign patterns by rank sum. With ties SciPy visits each one, which takes seconds."""
    from scipy import stats  # slow to load

    ranks = (2 * stats.rankdata(np.abs(differences))).astype(np.int64)  # doubled, so ties are whole
    num_patterns = np.zeros(ranks.sum() + 1, dtype=np.int64)
    num_patterns[0] = 1
    for rank in ranks:
        num_patterns[rank:] = num_patterns[rank:] + num_patterns[:-rank]
    smaller_sum = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    return min(1.0, 2 * int(num_patterns[: smaller_sum + 1].sum()) / 2 ** len(ranks))
