"""The map shift's bands and intervals, on states with and without a linear map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from statistics import fmean
from typing import TypeVar

import numpy as np
import torch
from numpy.random import Generator

from benchmarks.calibration.cases import Case, IntervalCase, Limits, TestCase
from eps_dagster.kinds.patching.mapshift.battery import Battery
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS, Layout, lay_out
from eps_dagster.kinds.patching.mapshift.ridge import Targets
from eps_dagster.kinds.patching.mapshift.run import BATTERIES
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings
from eps_dagster.stats import Estimators
from eps_dagster.store.shard import Row

T = TypeVar("T")

SETTINGS = MapShiftSettings(
    choice_null_draws=400, bootstrap_draws=400, shift_null_draws=400, neighbours=(5,)
)
_DRAWS, _PLANTED_RUNS = 4, 100
_WANTED = {"cell": ALL_CELLS, "predictor": "map", "metric": "euclidean", "arm": "steered"}


@dataclass(frozen=True)
class Study:
    """States are noise of unit variance, plus that of their carrier, plus the effects below."""

    cells: int
    carriers: int
    values: int = 3
    hidden: int = 32
    value_in_context: float = 1  # the same at every carrier
    value_in_answer: float = 0
    mapped: float = 0  # how much of its own context's state an answer holds

    @property
    def size(self) -> str:
        return f"{self.cells} cell{'s' * (self.cells > 1)}, {self.carriers} carriers"


@cache
def layout_of(cells: int, carriers: int, values: int) -> Layout:
    contexts, pairs = [], []
    for cell, carrier, value in product(map(str, range(cells)), range(carriers), range(values)):
        a, b = (f"{cell}/{carrier}/{each % values}" for each in (value, value + 1))
        place = {"cell": cell, "carrier": str(carrier)}
        contexts.append(place | {"context_id": a})
        sides = {"context_a": a, "context_b": b, "value_a": value, "value_b": (value + 1) % values}
        pairs.append(place | sides | {"pair_id": a, "is_intact": True})
    return lay_out(contexts, pairs, {row["context_id"] for row in contexts})


def simulate(study: Study, rng: Generator) -> LayerStates:
    """The steered patch gives an answer of context B."""

    def states(value_effect: float) -> np.ndarray:
        noise, of_carrier, of_value = (
            rng.normal(size=(study.cells, *shape, study.hidden))
            for shape in ((study.carriers, study.values), (study.carriers, 1), (1, study.values))
        )
        return (noise + of_carrier + value_effect * of_value).reshape(-1, study.hidden)

    contexts = states(study.value_in_context)
    ideal = states(study.value_in_answer) + study.mapped * np.roll(contexts, 1, axis=1)
    draws = rng.normal(ideal, 1, (_DRAWS, *ideal.shape))
    means, counts = draws.mean(axis=0), np.full(len(ideal), float(_DRAWS))
    scatter = np.square(draws - means).sum(axis=(0, 2))
    answers = Targets(*map(torch.tensor, (means, counts, scatter)))
    cells = layout_of(study.cells, study.carriers, study.values).cells
    patched = torch.tensor(rng.normal(ideal[np.concatenate([cell.b for cell in cells])], 0.5))
    early, late = (torch.tensor(half.mean(axis=0)) for half in np.split(draws, 2))
    return LayerStates(torch.tensor(contexts), answers, early, late, {"steered": patched})


@cache
def _battery(estimators: Estimators, cells: int, carriers: int, values: int) -> Battery:
    return BATTERIES[estimators](layout_of(cells, carriers, values), SETTINGS, 0.95, "cpu")


@cache
def reads(estimators: Estimators, study: Study, run: int) -> Row:
    """The map's pooled row of every table, as one. Cases share a run, which gives all the reads."""
    battery = _battery(estimators, study.cells, study.carriers, study.values)
    tables = battery.run(0, simulate(study, np.random.default_rng(run)), refit=True)
    found: Row = {}
    for name in ("skill", "retrieval", "choice", "shift"):
        for row in tables[name].to_pylist():
            if all(row.get(column, value) == value for column, value in _WANTED.items()):
                found |= row
    return found


def _in_turn(
    read: Callable[[Row], T], estimators: Estimators, study: Study
) -> Callable[[Generator], T]:
    """Each call reads the study's next run."""
    runs = iter(range(10**6))
    return lambda rng: read(reads(estimators, study, next(runs)))


def _is_outside(column: str, lo: str, hi: str, row: Row) -> bool:
    return not row[lo] - 1e-6 <= row[column] <= row[hi] + 1e-6


def _excludes_chance(row: Row) -> bool:
    return not row["lo"] <= 0.5 <= row["hi"]


def _about_the_truth(estimators: Estimators, study: Study, row: Row) -> Limits:
    """What a map of this size achieves has no formula, so it is the mean over the runs."""
    truth = fmean(reads(estimators, study, run)["accuracy"] for run in range(_PLANTED_RUNS))
    return row["lo"] - truth, row["hi"] - truth


_DERANGED = "map_shift.deranged_lo, deranged_hi"
_TESTS: dict[str, Callable[[Row], bool]] = {
    "map_2afc.lo, hi": _excludes_chance,
    "map_2afc.null_lo, null_hi": partial(_is_outside, "accuracy", "null_lo", "null_hi"),
    _DERANGED: partial(_is_outside, "cosine", "deranged_lo", "deranged_hi"),
    "map_shift.refit_min, refit_max": partial(_is_outside, "cosine", "refit_min", "refit_max"),
    "map_skill.r2, 0.1 or more from 0": lambda row: abs(row["r2"]) >= 0.1,
}


def cases(estimators: Estimators) -> Iterator[Case]:
    for none in (Study(1, 5), Study(3, 12)):
        planted, is_usual = replace(none, mapped=1), none.cells > 1
        nulls = [(quantity, "no map", none) for quantity in _TESTS]
        nulls.append((_DERANGED, "a value's shift alone", replace(none, value_in_answer=1)))
        for quantity, data, null in nulls:
            yield TestCase(
                kind="patching",
                quantity=quantity,
                data=data,
                size=none.size,
                runs=200,
                on_null=_in_turn(_TESTS[quantity], estimators, null),
                on_effect=_in_turn(_TESTS[quantity], estimators, planted),
                min_power=0.8 * is_usual,
                is_quick=not is_usual and null == none,
            )
        yield IntervalCase(
            kind="patching",
            quantity="map_2afc.lo, hi",
            data="a planted map",
            size=none.size,
            runs=_PLANTED_RUNS,
            limits=_in_turn(partial(_about_the_truth, estimators, planted), estimators, planted),
            truth=0,
        )
