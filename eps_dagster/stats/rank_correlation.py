"""Spearman's correlation, which is missing where it is undefined."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy import stats


class RankCorrelation(NamedTuple):
    n: int
    rho: float | None = None
    p: float | None = None  # two-sided


def rank_correlation(x: Sequence[float], y: Sequence[float]) -> RankCorrelation:
    """Ties get their mean rank. It needs three points, and spread in both quantities."""
    if len(x) < 3 or len(set(x)) == 1 or len(set(y)) == 1:
        return RankCorrelation(len(x))
    found = stats.spearmanr(x, y)
    return RankCorrelation(len(x), float(found.statistic), float(found.pvalue))
