"""Wilcoxon's signed-rank test, against one control or against several at once."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def signed_rank_p(differences: ArrayLike) -> float:
    """The two-sided p of paired differences, or 1 if all are zero.

    It is exact up to 50 differences without tied magnitudes and up to 13 with them. Beyond that
    it is the normal approximation, corrected for ties and not for continuity.
    """
    sample = np.asarray(differences, dtype=np.float64)
    if not np.isfinite(sample).all():
        raise ValueError("a signed-rank test needs finite differences: drop incomplete pairs first")
    # SciPy can drop zeros too, but their mere presence makes it give up the exact test.
    nonzero = sample[sample != 0]
    if nonzero.size == 0:
        return 1.0
    result = stats.wilcoxon(nonzero, alternative="two-sided", correction=False, method="auto")
    return float(result.pvalue)


def intersection_union_p(treated: ArrayLike, controls: Iterable[ArrayLike]) -> float:
    """The p that `treated` differs from every paired control: the largest of the single tests'."""
    sample = np.asarray(treated, dtype=np.float64)
    return max(signed_rank_p(sample - np.asarray(control, np.float64)) for control in controls)
