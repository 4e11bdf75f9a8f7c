"""An order study's intervals."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from benchmarks.calibration.cases import Case, IntervalCase, Limits
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.settings import OrderStatsSettings
from eps_dagster.kinds.order.summaries import BRIER
from eps_dagster.stats import SHARE, Estimators
from eps_dagster.store.shard import Row

ESTIMATOR = Estimator(OrderStatsSettings())
RECALLS = np.array([0.8, 0.6, 0.5, 0.3])


def _share(rng: Generator, n: int, share: float) -> Row:
    return ESTIMATOR.proportion("x", rng.binomial(n, share), n)


def _brier(rng: Generator, n: int) -> Row:
    """Sure and right, but for one item in ten."""
    return ESTIMATOR.mean("x", 2 * rng.beta(0.05, 0.45, n), BRIER)


def _probability(rng: Generator, n: int) -> Row:
    return ESTIMATOR.mean("x", rng.beta(0.4, 1.6, n))


def _change(rng: Generator, n: int) -> Row:
    return ESTIMATOR.mean("x", rng.choice([1, 0, -1], n, p=[0.12, 0.86, 0.02]), SHARE.of_difference)


def _latency(rng: Generator, n: int) -> Row:
    return ESTIMATOR.mean("x", 10 + rng.exponential(5, n), None)


def _recall_sd(rng: Generator, n: int, recalls: np.ndarray) -> Row:
    """Half of the items are as hard at every position."""
    hardness = np.where(rng.random((n, 1)) < 0.5, rng.random((n, 1)), rng.random((n, 4)))
    return ESTIMATOR.spread("x", (hardness < recalls).tolist())


def _auroc(rng: Generator, n: int, gap: float) -> Row:
    """One item in five is a target, and their signal is twice as spread."""
    is_target = np.arange(n) < max(n // 5, 2)
    signal = np.where(is_target, rng.normal(gap, 2, n), rng.normal(0, 1, n))
    return ESTIMATOR.auroc("x", signal.tolist(), is_target.tolist())


def _limits(rng: Generator, measure: Callable[..., Row], n: int) -> Limits:
    row = measure(rng, n)
    return row["x_lo"], row["x_hi"]


def cases(estimators: Estimators) -> Iterator[Case]:
    unbiased, biased = (partial(_recall_sd, recalls=each) for each in (np.full(4, 0.6), RECALLS))
    for quantity, data, measure, truth, no_effect, sizes in (
        ("a share", "0.5", partial(_share, share=0.5), 0.5, 0.25, (1, 4, 200)),
        ("a share", "0.01", partial(_share, share=0.01), 0.01, None, (16,)),
        ("Brier score", "rare sure errors, mean 0.2", _brier, 0.2, 0.75, (2, 16, 200)),
        ("entropy, TVD, JSD, prior", "skewed, mean 0.2", _probability, 0.2, 0.3, (2, 200)),
        ("a change", "mostly none, mean 0.1", _change, 0.1, 0, (2, 200)),
        ("`latency_ms`", "skewed, mean 15", _latency, 15, 30, (6, 20)),
        ("`recall_sd`", "no bias", unbiased, 0, None, (2, 200)),
        ("`recall_sd`", "0.18", biased, float(RECALLS.std()), 0, (2, 200)),
        ("`auroc`", "0.81", partial(_auroc, gap=2), float(ndtr(2 / 5**0.5)), 0.5, (4, 200)),
        ("`auroc`", "0.96", partial(_auroc, gap=4), float(ndtr(4 / 5**0.5)), 0.5, (16,)),
    ):
        for n in sizes:
            yield IntervalCase(
                kind="order",
                quantity=quantity,
                data=data,
                size=f"{n} item{'s' * (n > 1)}",
                limits=partial(_limits, measure=measure, n=n),
                truth=truth,
                no_effect=no_effect,
                min_power=0.8 * (n in (20, 200) and no_effect is not None),
                is_quick=n in (4, 16),
            )
