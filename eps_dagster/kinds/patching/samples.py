"""Choose the pairs that count, and line them up as the independent observations of one unit."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import NULL_ARMS, STEERED
from eps_dagster.kinds.patching.effect_measures import GAIN, LOSS, SWAP, Measure
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.stats import EFFECT, Estimate

SEPARATIONS = {SWAP: "separation", GAIN: "separation_b", LOSS: "separation_a"}

Pair = dict[str, Row]  # one pair's rows of f_cells at one slot, by arm


def kept_pairs(f_cells: pa.Table, settings: Analysis, measure: Measure | None = None) -> pa.Table:
    """Return the rows of `f_cells`, of every arm, whose pair enters the statistics at that slot.

    A pair is kept if its anchors separate and it has an F in the steered arm and in each null arm
    that its cell ran. A null arm that ran at one slot only thus leaves no pair at the other.
    The F is the tested one, unless `measure` is another.
    """
    rows, measure = f_cells.to_pylist(), measure or settings.measure
    required: dict[str, set[str]] = defaultdict(lambda: {STEERED})
    scored = defaultdict(set)
    for row in rows:
        if row["arm"] in NULL_ARMS:
            required[row["cell"]].add(row["arm"])
        if counts(row, measure, settings.min_separation):
            scored[_pair_key(row)].add(row["arm"])
    is_kept = [required[row["cell"]] <= scored[_pair_key(row)] for row in rows]
    return f_cells.filter(pa.array(is_kept, pa.bool_()))


def counts(row: Row, measure: Measure, min_separation: float) -> bool:
    """Say whether a row of `f_cells` has this F, over a denominator that is large enough."""
    return finite(row[measure.column]) is not None and is_separated(row, measure, min_separation)


def is_separated(row: Row, measure: Measure, min_separation: float) -> bool:
    """The choice rests on the anchors alone, so it favours no arm. One rubric spans half of the
    contrast's range, and must separate in its own direction."""
    separation = finite(row[SEPARATIONS[measure]])
    if separation is None:
        return False
    return (abs(separation) if measure == SWAP else 2 * separation) >= min_separation


def pairs_by_unit(f_cells: pa.Table) -> dict[tuple[str, str], list[Pair]]:
    """Group the pairs by (cell, slot) in order of id, which fixes what a bootstrap seed draws."""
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
    """A sample holds a unit's observations: one per kept pair, or each carrier's mean over pairs.

    Every series has one value per observation, NaN where there is none, so that all are paired.
    They are of the tested F, unless `column` is another.
    """

    def __init__(
        self, pairs: Sequence[Pair], by_carrier: bool, settings: Analysis, column: str | None = None
    ) -> None:
        groups = defaultdict(list)
        for pair in pairs:
            groups[pair[STEERED]["carrier" if by_carrier else "pair_id"]].append(pair)
        self._groups = [groups[name] for name in sorted(groups)]
        self._column, self._intervals = column or settings.measure.column, settings.intervals
        self.carriers = [group[0][STEERED]["carrier"] for group in self._groups]

    def __len__(self) -> int:
        return len(self._groups)

    def series(self, arm: str, column: str | None = None) -> NDArray[np.float64]:
        column = column or self._column
        return self._means(lambda pair: _value(pair, arm, column))

    def steered_minus(self, arm: str) -> NDArray[np.float64]:
        """Subtract within each pair, so that one which lacks `arm` counts on neither side."""
        column = self._column
        return self._means(lambda pair: _value(pair, STEERED, column) - _value(pair, arm, column))

    def _means(self, value: Callable[[Pair], float]) -> NDArray[np.float64]:
        return np.array([mean(map(value, group)) for group in self._groups], dtype=np.float64)

    def estimate(self, arm: str) -> Estimate:
        return self._intervals.mean(self.series(arm), self.carriers, scale=EFFECT)

    def excess_over(self, arm: str) -> Estimate:
        gaps = self.steered_minus(arm)
        return self._intervals.mean(gaps, self.carriers, scale=EFFECT.of_difference)


def f_with_carriers(pairs: Sequence[Pair], arm: str, column: str) -> list[tuple[str, float]]:
    """Return each pair's F in one arm, if it has one, with the carrier as its cluster."""
    found = ((pair[STEERED]["carrier"], _value(pair, arm, column)) for pair in pairs)
    return [(carrier, value) for carrier, value in found if math.isfinite(value)]


def mean(values: Iterable[float]) -> float | None:
    """Return the mean of the finite values, or None if there are none."""
    present = [value for value in values if math.isfinite(value)]
    return fmean(present) if present else None


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _value(pair: Pair, arm: str, column: str) -> float:
    value = pair[arm][column] if arm in pair else None
    return math.nan if value is None else value


def _pair_key(row: Row) -> tuple[str, str, str]:
    return row["cell"], row["slot"], row["pair_id"]
