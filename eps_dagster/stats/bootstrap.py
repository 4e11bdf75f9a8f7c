"""Compute the percentile bootstrap of a mean."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eps_dagster.stats.estimate import Estimate, Values

_RESAMPLES_PER_BLOCK = 2_000
_MAX_KEPT_POSITIONS = 2**19


def bootstrap_mean(
    values: Values,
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

    means = []
    for drawn in resampled_positions(len(sample), draws, seed):
        resamples = sample.take(drawn)
        if n == len(sample):
            means.append(resamples.mean(axis=1))
        else:
            means.append(np.nanmean(resamples[is_present.take(drawn).any(axis=1)], axis=1))
    return Estimate(n, mean, *percentile_interval(np.concatenate(means), confidence))


def resampled_positions(size: int, draws: int, seed: int) -> Iterable[NDArray[np.integer]]:
    """Give blocks of [resamples, size] positions, drawn with replacement."""
    return (_kept if size * draws <= _MAX_KEPT_POSITIONS else _drawn)(size, draws, seed)


@lru_cache(maxsize=64)
def _kept(size: int, draws: int, seed: int) -> Iterable[NDArray[np.integer]]:
    """A study's intervals share a few sizes and one seed, and drawing is most of their time."""
    return tuple(block.astype(np.min_scalar_type(size)) for block in _drawn(size, draws, seed))


def _drawn(size: int, draws: int, seed: int) -> Iterable[NDArray[np.integer]]:
    rng = np.random.default_rng(seed)
    for start in range(0, draws, _RESAMPLES_PER_BLOCK):
        yield rng.integers(0, size, size=(min(_RESAMPLES_PER_BLOCK, draws - start), size))


def percentile_interval(
    resampled: NDArray[np.float64], confidence: float
) -> tuple[float, float] | tuple[None, None]:
    """Return the interval of the resamples whose statistic is defined."""
    defined = resampled[~np.isnan(resampled)]
    if defined.size == 0:
        return None, None
    tail = (1 - confidence) / 2
    lo, hi = np.quantile(defined, [tail, 1 - tail], method="linear")
    return float(lo), float(hi)
