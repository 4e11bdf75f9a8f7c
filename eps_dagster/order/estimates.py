"""A measure with its interval, as three columns. Items are the independent unit."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from eps_dagster.order.settings import OrderStatsSettings
from eps_dagster.stats import Estimate, bootstrap_mean, wilson
from eps_dagster.stats.bootstrap import percentile_interval, resampled_positions
from eps_dagster.store.shard import Row


def estimate_in(row: Row, name: str) -> Estimate:
    """Read back. The count is not kept."""
    return Estimate(0, row[name], row[f"{name}_lo"], row[f"{name}_hi"])


class Estimator:
    """Each leaves out what is missing, and gives nulls if nothing is left."""

    def __init__(self, settings: OrderStatsSettings) -> None:
        self._draws, self._seed = settings.bootstrap_draws, settings.bootstrap_seed
        self._confidence = settings.confidence

    def share(self, name: str, flags: Iterable[bool | None]) -> Row:
        present = [flag for flag in flags if flag is not None]
        return self.proportion(name, sum(present), len(present))

    def proportion(self, name: str, count: int, total: int) -> Row:
        bounds = wilson(count, total, self._confidence)
        return _columns(name, count / total, *bounds) if bounds else _columns(name)

    def mean(self, name: str, values: Iterable[float | None]) -> Row:
        found = bootstrap_mean(
            list(values), draws=self._draws, seed=self._seed, confidence=self._confidence
        )
        return _columns(name, found.mean, found.lo, found.hi)

    def spread(self, name: str, table: Sequence[Sequence[bool]]) -> Row:
        """The standard deviation of the means of the columns of [items, columns]."""
        values = np.array(table, dtype=np.float64)
        return self._resampled(name, len(table), lambda n: (n @ values).std(1) / len(table))

    def auroc(self, name: str, signal: Sequence[float], is_target: Sequence[bool]) -> Row:
        """The chance that a target has more of the signal than another item. A tie counts half."""
        order = np.argsort(signal)
        starts = np.unique(np.array(signal)[order], return_index=True)[1]
        targets = np.array(is_target)[order]

        def statistic(counts: NDArray[np.float64]) -> NDArray[np.float64]:
            hits, others = (
                np.add.reduceat(counts[:, order] * side, starts, axis=1)
                for side in (targets, ~targets)
            )
            wins = (hits * (others.cumsum(1) - others / 2)).sum(1)
            with np.errstate(invalid="ignore"):
                return wins / (hits.sum(1) * others.sum(1))

        return self._resampled(name, len(signal), statistic)

    def _resampled(
        self, name: str, size: int, statistic: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    ) -> Row:
        """`statistic` takes [resamples, items], how often each was drawn, and gives [resamples]."""
        if not size or np.isnan(value := float(statistic(np.ones((1, size)))[0])):
            return _columns(name)
        if size == 1:
            return _columns(name, value)
        resampled = [
            statistic(np.array([np.bincount(row, minlength=size) for row in part], np.float64))
            for block in resampled_positions(size, self._draws, self._seed)
            for part in np.array_split(block, -(-len(block) // 100))  # to bound the memory
        ]
        return _columns(
            name, value, *percentile_interval(np.concatenate(resampled), self._confidence)
        )


def _columns(
    name: str, value: float | None = None, lo: float | None = None, hi: float | None = None
) -> Row:
    return {name: value, f"{name}_lo": lo, f"{name}_hi": hi}
