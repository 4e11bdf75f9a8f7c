"""Compute Spearman's correlation, which is missing where it is undefined."""

import math
from collections.abc import Sequence
from itertools import permutations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from eps_dagster.stats.estimators import Estimators

MIN_POINTS_FOR_INTERVAL = 5
_MAX_EXACT, _MAX_PERMUTED, _PERMUTATIONS = 7, 200, 1_999


class RankCorrelation(NamedTuple):
    n: int
    rho: float | None = None
    p: float | None = None  # two-sided


def rank_correlation(
    x: Sequence[float], y: Sequence[float], estimators: Estimators = "calibrated"
) -> RankCorrelation:
    """Ties get their mean rank. It needs three points, and spread in both quantities.

    The published p is Student's approximation, which is 0 for three points in order. The
    calibrated one is a permutation test's, up to 200 points.
    """
    from scipy import stats  # slow to load

    if len(x) < 3 or len(set(x)) == 1 or len(set(y)) == 1:
        return RankCorrelation(len(x))
    found = stats.spearmanr(x, y)
    is_permuted = estimators == "calibrated" and len(x) <= _MAX_PERMUTED
    p = _permutation_p(x, y) if is_permuted else float(found.pvalue)
    return RankCorrelation(len(x), float(found.statistic), p)


def spearman_interval(
    rho: float, n: int, confidence: float = 0.95
) -> tuple[float, float] | tuple[None, None]:
    """Return the interval for the population behind the `n` points. It always holds `rho`.

    It is Fisher's, with Bonett and Wright's variance. A perfect order has no Fisher transform, so
    it counts as one with two neighbours swapped.
    """
    if n < MIN_POINTS_FOR_INTERVAL:
        return None, None
    largest = 1 - 12 / (n**3 - n)
    centre = math.atanh(max(-largest, min(rho, largest)))
    half = NormalDist().inv_cdf((1 + confidence) / 2) * math.sqrt((1 + rho**2 / 2) / (n - 3))
    return min(rho, math.tanh(centre - half)), max(rho, math.tanh(centre + half))


def _permutation_p(x: Sequence[float], y: Sequence[float]) -> float:
    """The observed order is the first. Centred ranks are halves, so their sums tie exactly."""
    from scipy import stats  # slow to load

    a, b = (stats.rankdata(each) - (len(x) + 1) / 2 for each in (x, y))
    if len(b) <= _MAX_EXACT:
        orders = np.array(list(permutations(b)))
    else:
        shuffled = np.random.default_rng(0).permuted(np.tile(b, (_PERMUTATIONS, 1)), axis=1)
        orders = np.vstack([b, shuffled])
    products = np.abs(orders @ a)
    return float((products >= products[0]).mean())
