"""Estimate a measure with its interval, as three columns. Items are the independent unit."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from eps_dagster.kinds.order.settings import OrderStatsSettings
from eps_dagster.stats import SHARE, Scale, mean_interval, proportion_interval
from eps_dagster.stats.means import margin_of_error
from eps_dagster.store import Row

_MAX_SD = 0.5  # of shares


class Estimator:
    """Each method leaves out missing values, and gives nulls if none is left."""

    def __init__(self, settings: OrderStatsSettings) -> None:
        self._confidence = settings.confidence

    def share(self, name: str, flags: Iterable[float | None]) -> Row:
        """A flag may be a fraction, as the credit for a tie is."""
        present = [flag for flag in flags if flag is not None]
        return self.proportion(name, math.fsum(present), len(present))

    def proportion(self, name: str, count: float, total: int) -> Row:
        bounds = proportion_interval(count, total, self._confidence)
        return _columns(name, count / total, *bounds) if bounds else _columns(name)

    def mean(self, name: str, values: Iterable[float | None], scale: Scale | None = SHARE) -> Row:
        found = mean_interval(list(values), scale=scale, confidence=self._confidence)
        return _columns(name, found.mean, found.lo, found.hi)

    def spread(self, name: str, table: Sequence[Sequence[float]]) -> Row:
        """Estimate the standard deviation of the column means of [items, columns].

        It is the length of a vector of means. Noise in any direction lengthens that, and so sets
        the lower limit, while only noise along it can shorten it.
        """
        from scipy.special import fdtri  # slow to load

        if not (n := len(table)):
            return _columns(name)
        values = np.array(table, dtype=np.float64)
        sd = float(values.mean(axis=0).std())
        if n == 1:
            return _columns(name, sd)
        centred = (values - values.mean(axis=1, keepdims=True)) / math.sqrt(values.shape[1])
        variances = np.linalg.eigvalsh(np.cov(centred.T) / n).clip(0)  # along each direction
        above = below = margin_of_error(variances.max(), n, _MAX_SD, self._confidence)
        if variances.any():
            degrees = variances.sum() ** 2 / (variances @ variances)  # Satterthwaite's
            quantile = fdtri(degrees, degrees * (n - 1), (1 + self._confidence) / 2)
            below = max(below, math.sqrt(variances.sum() * quantile))
        return _columns(name, sd, max(sd - below, 0.0), min(sd + above, _MAX_SD))

    def auroc(self, name: str, signal: Sequence[float], is_target: Sequence[bool]) -> Row:
        """Estimate the chance that a target has more signal than another item. A tie counts half.

        As in DeLong's method, it is the mean of either side's shares of wins. The margins of the
        two means add in quadrature.
        """
        values, flags = np.array(signal), np.array(is_target, dtype=bool)
        hits, others = values[flags], values[~flags]
        if not (len(hits) and len(others)):
            return _columns(name)
        sides = [
            mean_interval(wins, scale=SHARE, confidence=self._confidence)
            for wins in (_share_below(hits, others), 1 - _share_below(others, hits))
        ]
        auroc = sides[0].mean
        if auroc is None or any(side.lo is None for side in sides):
            return _columns(name, auroc)
        below, above = np.hypot(*(np.array([side.lo, side.hi]) - auroc for side in sides)).tolist()
        return _columns(name, auroc, max(auroc - below, 0.0), min(auroc + above, 1.0))


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2 / len(others)


def _columns(
    name: str, value: float | None = None, lo: float | None = None, hi: float | None = None
) -> Row:
    return {name: value, f"{name}_lo": lo, f"{name}_hi": hi}
