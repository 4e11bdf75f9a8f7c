"""The probe and its value transfer, on states with and without a direction for each value."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from benchmarks.calibration.cases import Case, TestCase
from eps_dagster.kinds.patching.probe.design import PairKeys, ProbeDesign, distinct_pairs
from eps_dagster.kinds.patching.probe.logistic import ProbeFit, fit_probe
from eps_dagster.kinds.patching.probe.ridge import Kernels, fit_ridge_probe
from eps_dagster.kinds.patching.probe.value_transfer import held_out_transfer
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings
from eps_dagster.stats import Estimators

SETTINGS = ProbeSettings(permutations=199, epochs=20)
_LAYERS, _HIDDEN = 3, 32


class Cell(NamedTuple):
    values: int
    carriers: int
    prefixes: int | None = None  # the carriers take turns at so many, if they repeat any

    @property
    def keys(self) -> PairKeys:
        pairs = [(str(value), str((value + 1) % self.values)) for value in range(self.values)]
        own = {f"{n:02}": n % (self.prefixes or self.carriers) for n in range(self.carriers)}
        return {(a, b): {at: (f"{a}@{n}", f"{b}@{n}") for at, n in own.items()} for a, b in pairs}


def simulate(cell: Cell, effect: float, rng: Generator) -> dict[str, np.ndarray]:
    """By key: noise, plus the prefix's, plus at the middle layer `effect` times the value's."""
    shape = (cell.prefixes or cell.carriers, cell.values, _LAYERS, _HIDDEN)
    states = rng.normal(size=shape) + rng.normal(size=shape)[:, :1]
    states[:, :, 1] += effect * rng.normal(size=(cell.values, _HIDDEN))
    return {f"{value}@{n}": states[n, value] for n, value in np.ndindex(shape[:2])}


def _prepared(cell: Cell, effect: float, rng: Generator) -> tuple[ProbeDesign, Kernels]:
    states, design = simulate(cell, effect, rng), distinct_pairs(cell.keys)
    return design, Kernels.of(np.array([states[key] for key in design.keys]))


def _fit(estimators: Estimators, cell: Cell, effect: float, rng: Generator) -> ProbeFit:
    if estimators == "calibrated":
        return fit_ridge_probe(*_prepared(cell, effect, rng), SETTINGS)
    states = simulate(cell, effect, rng)
    stacked = {
        "-".join(values): np.array([[states[a], states[b]] for a, b in own.values()])
        for values, own in cell.keys.items()
    }
    return fit_probe({name: torch.tensor(sides) for name, sides in stacked.items()}, SETTINGS)


def _is_positive(estimators: Estimators, cell: Cell, effect: float, rng: Generator) -> bool:
    return bool(_fit(estimators, cell, effect, rng).positive)


def _leaves_band(estimators: Estimators, cell: Cell, effect: float, rng: Generator) -> bool:
    fit = _fit(estimators, cell, effect, rng)
    lo, hi = fit.layer_bands(SETTINGS)[1]
    return not lo - 1e-12 <= fit.auc[1] <= hi + 1e-12


def _transfers(cell: Cell, effect: float, rng: Generator) -> bool:
    _, test = held_out_transfer(*_prepared(cell, effect, rng), SETTINGS)
    return test.p_value is not None and test.p_value <= SETTINGS.alpha


def _case(
    quantity: str, test: Callable[[Cell, float, Generator], bool], cell: Cell, level: float
) -> Case:
    return TestCase(
        kind="patching",
        quantity=quantity,
        data=f"noise that repeats {cell.prefixes} prefixes" if cell.prefixes else "noise",
        size=f"{cell.values} values, {cell.carriers} carriers",
        runs=200 if cell.carriers == 12 and not cell.prefixes else 400,
        on_null=partial(test, cell, 0),
        on_effect=partial(test, cell, 1),
        level=level,
        min_power=0.8 if cell.carriers == 12 and not cell.prefixes else 0.6,
        is_quick=cell == Cell(2, 7),
    )


def cases(estimators: Estimators) -> Iterator[Case]:
    smallest, usual, alpha = Cell(3, 4), Cell(3, 12), SETTINGS.alpha
    for cell in (Cell(2, 7), smallest, usual, Cell(3, 12, prefixes=4)):
        yield _case("probes.probe_positive", partial(_is_positive, estimators), cell, alpha)
    for cell in (Cell(2, 8), smallest):
        yield _case("probe_curves.null_lo, null_hi", partial(_leaves_band, estimators), cell, 0.05)
    if estimators == "calibrated":  # the published transfer has no test
        for cell in (smallest, usual):
            yield _case("probes.transfer_p_value", _transfers, cell, alpha)
