"""The percentile bootstrap of a mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_RESAMPLES_PER_BLOCK = 2_000


@dataclass(frozen=True)
class Estimate:
    """The mean of `n` values and its interval. A mean needs one value, and an interval two."""

    n: int
    mean: float | None = None
    lo: float | None = None
    hi: float | None = None


def bootstrap_mean(
    values: Sequence[float | None] | NDArray[np.floating],
    *,
    draws: int,
    seed: int,
    confidence: float = 0.95,
) -> Estimate:
    """Resample `values`, one per independent unit, ignoring None and NaN within each resample.

    The resampled positions depend only on the seed and the length. So series that list the same
    units in the same order, missing ones included, are resampled together.
    """
    sample = np.asarray(values, dtype=np.float64)
    is_present = ~np.isnan(sample)
    n = int(is_present.sum())
    if n == 0:
        return Estimate(n)
    mean = float(sample[is_present].mean())
    if n == 1:
        return Estimate(n, mean)

    means = _resampled_means(sample, draws, np.random.default_rng(seed))
    if means.size == 0:
        return Estimate(n, mean)
    tail = (1 - confidence) / 2
    lo, hi = np.quantile(means, [tail, 1 - tail], method="linear")
    return Estimate(n, mean, float(lo), float(hi))


def _resampled_means(
    sample: NDArray[np.float64], draws: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """One mean per resample, less the resamples that drew missing values only."""
    means = []
    for start in range(0, draws, _RESAMPLES_PER_BLOCK):
        shape = (min(_RESAMPLES_PER_BLOCK, draws - start), len(sample))
        resamples = sample[rng.integers(0, len(sample), size=shape)]
        means.append(np.nanmean(resamples[~np.isnan(resamples).all(axis=1)], axis=1))
    return np.concatenate(means)
