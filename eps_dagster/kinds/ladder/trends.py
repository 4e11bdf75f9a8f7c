"""Test whether F rises with a rung's rank, by permuting the rungs within each carrier."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from eps_dagster.kinds.ladder.design import KINDS, Direction
from eps_dagster.kinds.ladder.settings import LadderStatsSettings
from eps_dagster.kinds.ladder.verdicts import ByCarrier, Effects
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.stats import Estimators, holm
from eps_dagster.store import Row

MIN_RUNGS = 3
_PERMUTATIONS_PER_BLOCK = 2_000
_DECIMALS = 12  # so that the same values, summed in another order, still tie

Ladder = Sequence[tuple[float, ByCarrier]]  # each rung's rank, and its F


def trend_rows(
    directions: Sequence[Direction],
    slots: Sequence[str],
    effects: Effects,
    settings: LadderStatsSettings,
    estimators: Estimators,
) -> tuple[list[Row], list[Row]]:
    """Return the tests and their folds. An untestable family counts for Holm with a p of 1, so that
    losing one does not make the others easier to pass."""
    tests: list[Row] = []
    folds: list[Row] = []
    for kind, slot in product(KINDS, slots):
        family = {"family": f"{kind}-{slot}"}
        own = (each for each in directions if each.kind == kind)
        ladder = [(each.rank, effects.get((each.name, slot, STEERED), {})) for each in own]
        rng = np.random.default_rng(settings.trend_seed)
        tests.append(family | trend(ladder, settings.permutations, rng, estimators))
        folds += (family | fold for fold in _folds(ladder, settings, estimators))
    adjusted = holm([test["p_one_sided"] or 1 for test in tests]).tolist()
    for test, p in zip(tests, adjusted, strict=True):
        test["p_holm"] = test["p_one_sided"] and p
    return tests, folds


def trend(
    ladder: Ladder, permutations: int, rng: np.random.Generator, estimators: Estimators
) -> Row:
    """The published p is that of rho, which cannot fall under 1/6 with three rungs, however many
    carriers agree. The calibrated one is that of the slope of mean F over the ranks."""
    from scipy.stats import rankdata  # slow to load

    rungs = [(rank, values) for rank, values in ladder if values]
    carriers = _carriers(ladder)
    row: Row = {"n_rungs": len(rungs), "n_carriers": len(carriers)}
    row |= dict.fromkeys(("rho", "p_one_sided", "p_two_sided"))
    if len(rungs) < MIN_RUNGS:
        return row
    ranks = np.array([rank for rank, _ in rungs])
    table = np.array([[values.get(key, np.nan) for _, values in rungs] for key in carriers])
    if np.isnan(rho := _spearman(ranks, np.nanmean(table, axis=0))):
        return row
    permuted = _permuted_means(table, permutations, rng)

    def share(is_as_extreme: NDArray[np.bool_]) -> float:
        return (1 + int(is_as_extreme.sum())) / (permutations + 1)

    if estimators == "published":
        null = np.nan_to_num(_spearman(ranks, permuted))
        one_sided, two_sided = share(null >= rho), share(np.abs(null) >= abs(rho))
    else:
        centred = rankdata(ranks) - (len(ranks) + 1) / 2
        excess = ((permuted - np.nanmean(table, axis=0)) @ centred).round(_DECIMALS)
        one_sided = share(excess >= 0)
        two_sided = min(2 * one_sided, 2 * share(excess <= 0), 1.0)
    return row | {"rho": float(rho), "p_one_sided": one_sided, "p_two_sided": two_sided}


def _folds(ladder: Ladder, settings: LadderStatsSettings, estimators: Estimators) -> Iterator[Row]:
    """Spawned streams can coincide with no other seed of the study, as `seed + 1` would."""
    carriers = _carriers(ladder)
    streams = np.random.default_rng(settings.trend_seed).spawn(len(carriers))
    for left_out, rng in zip(carriers, streams, strict=True):
        rest = [(rank, {k: v for k, v in f.items() if k != left_out}) for rank, f in ladder]
        yield {"left_out": left_out} | trend(rest, settings.permutations, rng, estimators)


def _carriers(ladder: Ladder) -> list[str]:
    return sorted({carrier for _, values in ladder for carrier in values})


def _permuted_means(
    table: NDArray[np.float64], permutations: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return [permutations, rungs] from [carriers, rungs]. A missing value keeps its place."""
    is_present, totals = ~np.isnan(table), np.zeros((permutations, table.shape[1]))
    for block in np.split(totals, range(0, permutations, _PERMUTATIONS_PER_BLOCK)[1:]):
        for values, present in zip(table, is_present, strict=True):
            block[:, present] += rng.permuted(np.tile(values[present], (len(block), 1)), axis=1)
    return totals / is_present.sum(axis=0)


def _spearman(ranks: NDArray[np.float64], means: NDArray[np.float64]) -> NDArray[np.float64]:
    """Correlate along the last axis. The result is NaN where either side is constant."""
    from scipy.stats import rankdata  # slow to load

    centre = (len(ranks) + 1) / 2
    x, y = rankdata(ranks) - centre, rankdata(means.round(_DECIMALS), axis=-1) - centre
    with np.errstate(invalid="ignore"):
        return np.round(y @ x / np.sqrt((x @ x) * np.vecdot(y, y)), _DECIMALS)
