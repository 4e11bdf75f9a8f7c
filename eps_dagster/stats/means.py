"""Compute intervals for a mean that hold on few, discrete, skewed or clustered values."""

import math
from collections.abc import Hashable, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from eps_dagster.stats.estimate import Clustered, Estimate, Scale, Values

MIN_UNITS_WITHOUT_SCALE = 6  # fewer say too little of a skewed tail for any interval to cover
# Without a scale, unseen values are put 1 + this / n times as far out as the farthest one seen.
_TAIL = 8
_ROUNDING = 1e-12


def mean_interval(
    values: Values,
    clusters: Sequence[Hashable] | None = None,
    *,
    scale: Scale | None,
    confidence: float = 0.95,
) -> Estimate:
    """Return the mean of the `n` values that are present. Clusters are the independent units.

    An interval takes two clusters. Without a scale it takes six, and values that differ.
    """
    sample = np.asarray(values, dtype=np.float64)
    is_present = ~np.isnan(sample)
    if not (n := int(is_present.sum())):
        return Estimate(0)
    codes = cluster_codes(clusters, len(sample))[is_present]
    mean, deviations, weights = _by_cluster(sample[is_present], codes, len(sample))
    is_seen = weights > 0
    if is_seen.sum() < 2:
        return Estimate(n, mean)
    weights, deviations = weights[is_seen], deviations[is_seen]
    errors = deviations * weights / np.sqrt(1 - weights)
    variance, size = float(errors @ errors), float(1 / (weights @ weights))
    return Estimate(n, mean, *_limits(mean, variance, size, deviations, scale, confidence))


def difference_interval(
    first: Clustered, second: Clustered, *, scale: Scale | None, confidence: float = 0.95
) -> Estimate:
    """Return the mean of `first` less that of `second`, on `scale`. `n` counts either's clusters.

    What a cluster that both have adds to both cancels.
    """
    if not (first and second):
        return Estimate(0)
    names, values = zip(*first, *second, strict=True)
    codes, n = cluster_codes(names, len(names)), len(set(names))
    sides = (slice(len(first)), slice(len(first), None))
    means, deviations, weights = map(
        np.array, zip(*(_by_cluster(np.array(values[s]), codes[s], n) for s in sides), strict=True)
    )
    difference = float(means[0] - means[1])
    if (weights > 0).sum(axis=1).min() < 2:
        return Estimate(n, difference)
    size = 1 / (weights**2).sum(axis=1).max()
    errors, gaps = (a - b for a, b in (deviations * weights / np.sqrt(1 - weights), deviations))
    scale = scale and scale.of_difference
    limits = _limits(difference, errors @ errors, size, gaps, scale, confidence)
    return Estimate(n, difference, *limits)


def cluster_codes(clusters: Sequence[Hashable] | None, size: int) -> NDArray[np.int64]:
    """Number each value's cluster from 0. Without clusters, each value is its own."""
    if clusters is None:
        return np.arange(size)
    if len(clusters) != size:
        raise ValueError(f"{size} values need {size} clusters, and {len(clusters)} are given")
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(name, len(codes)) for name in clusters], dtype=np.int64)


def margin_of_error(variance: float, size: float, step: float, confidence: float) -> float:
    """Return the one-sided margin of a mean of that variance, where unseen values may lie `step`
    away: the larger of Student's margin and a score test's."""
    student = t_quantile(max(size - 1, 1), confidence) * math.sqrt(variance)
    return float(max(student, _score_margin(variance * size, size, step, confidence)))


def t_quantile(degrees: float, confidence: float) -> float:
    from scipy.special import stdtrit  # slow to load

    return float(stdtrit(degrees, (1 + confidence) / 2))


def _by_cluster(
    values: NDArray[np.float64], codes: NDArray[np.int64], num_clusters: int
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean, each cluster's deviation from it, and each cluster's share of the values."""
    mean, sizes = float(values.mean()), np.bincount(codes, minlength=num_clusters)
    deviations = np.bincount(codes, values - mean, num_clusters) / np.maximum(sizes, 1)
    return mean, deviations, sizes / len(values)


def _limits(
    mean: float,
    variance: float,
    size: float,
    deviations: NDArray[np.float64],
    scale: Scale | None,
    confidence: float,
) -> tuple[float, float] | tuple[None, None]:
    """`size` is the number of equal clusters that the given ones are worth."""
    seen = np.array([-deviations.min(), deviations.max()])
    if scale:
        steps = np.maximum(seen, np.minimum([mean - scale.lo, scale.hi - mean], scale.max_step))
    elif len(deviations) < MIN_UNITS_WITHOUT_SCALE or seen.max() <= _ROUNDING * max(abs(mean), 1):
        return None, None
    else:
        steps = seen * (1 + _TAIL / size)
    below, above = (margin_of_error(variance, size, step, confidence) for step in steps.tolist())
    if scale and scale.is_bounded:
        return min(mean, max(mean - below, scale.lo)), max(mean, min(mean + above, scale.hi))
    return mean - below, mean + above


def _score_margin(variance: float, size: float, step: float, confidence: float) -> float:
    """Return how far the mean moves when as many values lie `step` from it as a score test allows.

    With a share w of them, it moves by x = w step, and one value's variance becomes
    (1 - w) (variance + w step²). The test allows size x² = z² times that. On values of 0 and 1
    this is Wilson's interval, but that z is raised until equal values get the exact binomial limit.
    """
    if step <= _ROUNDING:
        return 0.0
    tail = (1 - confidence) / 2
    z2 = max(NormalDist().inv_cdf(tail) ** 2, size * (tail ** (-1 / size) - 1))
    slope = z2 * (step - variance / step)
    return (slope + math.sqrt(slope**2 + 4 * (size + z2) * z2 * variance)) / (2 * (size + z2))
