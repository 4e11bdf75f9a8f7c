"""Which pairs count, and how they line up as the independent observations of one unit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.stats import Estimate, bootstrap_mean

STEERED, FIRST_TOKEN = "steered", "first_token"
NULL_ARMS = ("shuffled", "crosstype")
TESTED_ARMS = (STEERED, *NULL_ARMS)

Row = dict[str, Any]
Pair = dict[str, Row]  # one pair's rows of f_cells at one slot, by arm


def kept_pairs(f_cells: pa.Table, settings: StatsSettings) -> pa.Table:
    """The rows of `f_cells`, of every arm, whose pair enters the statistics at that slot.

    A pair is kept if its anchors separate and it has an F in the steered arm and in each null arm
    that its cell ran. A null arm that ran at one slot only thus leaves no pair at the other.
    """
    rows = f_cells.to_pylist()
    required: dict[str, set[str]] = defaultdict(lambda: {STEERED})
    scored = defaultdict(set)
    for row in rows:
        if row["arm"] in NULL_ARMS:
            required[row["cell"]].add(row["arm"])
        if is_separated(row["separation"], settings) and finite(row["f_beh"]) is not None:
            scored[_pair_key(row)].add(row["arm"])
    is_kept = [required[row["cell"]] <= scored[_pair_key(row)] for row in rows]
    return f_cells.filter(pa.array(is_kept, pa.bool_()))


def is_separated(separation: float | None, settings: StatsSettings) -> bool:
    separation = finite(separation)
    return separation is not None and abs(separation) >= settings.min_separation


def pairs_by_unit(f_cells: pa.Table) -> dict[tuple[str, str], list[Pair]]:
    """The pairs of each (cell, slot) in order of id, which fixes what a bootstrap seed draws."""
    pairs: dict[tuple[str, str, str], Pair] = defaultdict(dict)
    for row in f_cells.to_pylist():
        pair = pairs[_pair_key(row)]
        if row["arm"] in pair:
            raise ValueError(f"f_cells has two {row['arm']} rows for {_pair_key(row)}")
        pair[row["arm"]] = row
    units = defaultdict(list)
    for cell, slot, pair_id in sorted(pairs):
        units[cell, slot].append(pairs[cell, slot, pair_id])
    return dict(units)


class Sample:
    """A unit's kept pairs as observations: one per pair, or one per carrier, its pairs' mean.

    Every series has one value per observation, NaN where there is none, so that all are paired.
    """

    def __init__(self, pairs: Sequence[Pair], by_carrier: bool) -> None:
        groups = defaultdict(list)
        for pair in pairs:
            groups[pair[STEERED]["carrier" if by_carrier else "pair_id"]].append(pair)
        self._groups = [groups[name] for name in sorted(groups)]

    def __len__(self) -> int:
        return len(self._groups)

    def series(self, arm: str, column: str = "f_beh") -> NDArray[np.float64]:
        means = [mean(_value(pair, arm, column) for pair in group) for group in self._groups]
        return np.array(means, dtype=np.float64)

    def steered_minus(self, arm: str) -> NDArray[np.float64]:
        """Differenced within the pair, so that a pair which lacks `arm` counts on neither side."""
        means = [
            mean(_value(pair, STEERED) - _value(pair, arm) for pair in group)
            for group in self._groups
        ]
        return np.array(means, dtype=np.float64)


def estimate(series: NDArray[np.float64], settings: StatsSettings) -> Estimate:
    return bootstrap_mean(series, **resampling(settings))


def resampling(settings: StatsSettings) -> dict[str, Any]:
    """The keywords of every bootstrap."""
    return {
        "draws": settings.bootstrap_draws,
        "seed": settings.bootstrap_seed,
        "confidence": settings.confidence,
    }


def f_with_carriers(pairs: Sequence[Pair], arm: str) -> list[tuple[str, float]]:
    """Each pair's F_beh in one arm, if it has one, with the carrier as its cluster."""
    found = ((pair[STEERED]["carrier"], _value(pair, arm)) for pair in pairs)
    return [(carrier, f_beh) for carrier, f_beh in found if math.isfinite(f_beh)]


def mean(values: Iterable[float]) -> float | None:
    """The mean of the values that are there, or None."""
    present = [value for value in values if math.isfinite(value)]
    return fmean(present) if present else None


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _value(pair: Pair, arm: str, column: str = "f_beh") -> float:
    value = pair[arm][column] if arm in pair else None
    return math.nan if value is None else value


def _pair_key(row: Row) -> tuple[str, str, str]:
    return row["cell"], row["slot"], row["pair_id"]
