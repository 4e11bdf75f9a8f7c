"""Compute the percentile bootstrap over clusters, within which values are not independent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eps_dagster.stats.bootstrap import percentile_interval, resampled_positions
from eps_dagster.stats.estimate import Clustered, Estimate


def clustered_mean(
    values: Clustered, *, draws: int, seed: int, confidence: float = 0.95
) -> Estimate:
    """Return the mean of all values, with whole clusters resampled. `n` counts the clusters."""
    names = sorted({name for name, _ in values})
    if not names:
        return Estimate(0)
    mean = _mean(values)
    if len(names) == 1:
        return Estimate(1, mean)
    means = _resampled_means(values, names, draws, seed)
    return Estimate(len(names), mean, *percentile_interval(means, confidence))


def clustered_difference(
    first: Clustered, second: Clustered, *, draws: int, seed: int, confidence: float = 0.95
) -> Estimate:
    """Return the mean of `first` less that of `second`. `n` counts the clusters of either.

    A cluster that both have is drawn for both at once, so what it adds to both cancels.
    """
    sides = [{name for name, _ in side} for side in (first, second)]
    if not all(sides):
        return Estimate(0)
    names, difference = sorted(sides[0] | sides[1]), _mean(first) - _mean(second)
    if min(map(len, sides)) == 1:
        return Estimate(len(names), difference)
    one, other = (_resampled_means(side, names, draws, seed) for side in (first, second))
    return Estimate(len(names), difference, *percentile_interval(one - other, confidence))


def _mean(values: Clustered) -> float:
    return float(np.mean([value for _, value in values]))


def _resampled_means(
    values: Clustered, names: Sequence[str], draws: int, seed: int
) -> NDArray[np.float64]:
    """Return [draws], NaN where a resample holds none of the values' clusters."""
    clusters = [names.index(name) for name, _ in values]
    totals = np.bincount(clusters, [value for _, value in values], len(names))
    sizes = np.bincount(clusters, minlength=len(names))
    blocks = resampled_positions(len(names), draws, seed)
    with np.errstate(invalid="ignore"):
        means = [totals.take(at).sum(axis=1) / sizes.take(at).sum(axis=1) for at in blocks]
    return np.concatenate(means)
