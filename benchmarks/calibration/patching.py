"""A patching study's intervals and tests, but for its probe and its map shift."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from benchmarks.calibration.cases import Case, IntervalCase, Limits, TestCase
from benchmarks.calibration.data import SHAPES, Floats, binary, by_carrier, graded, skewed
from eps_dagster.kinds.patching.comparison.transfer import rank_transfer
from eps_dagster.kinds.patching.layers import FULL_ATTENTION, LINEAR_ATTENTION
from eps_dagster.kinds.patching.samples import Sample
from eps_dagster.kinds.patching.secondary.contrasts import level_slopes, route_contrasts
from eps_dagster.kinds.patching.secondary.diagnostics import disruption
from eps_dagster.kinds.patching.secondary.groups import Route, Series
from eps_dagster.kinds.patching.secondary.observed import Estimator
from eps_dagster.kinds.patching.secondary.recounts import length_matched
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.settings.transfer import TransferSettings
from eps_dagster.kinds.patching.stage2.profile import attention_contrast
from eps_dagster.kinds.patching.stage2.selection import select_units
from eps_dagster.kinds.patching.units import UnitSpec, summarise_units
from eps_dagster.kinds.patching.verdicts import exceeds_p
from eps_dagster.stats import Estimators, holm, rank_correlation
from eps_dagster.store.shard import Row

UNIT = UnitSpec("cell", "ce", "family")
NO_PROBES = pa.table({})
_MEASURES = ("f_beh", "f_gain", "f_act")
_FIXED = {"separation": 2.0, "separation_a": 1.0, "separation_b": 1.0, "n_draws": 1}
_FIXED |= {"n_coherent": 1, "slot": "ce"}


def rows_of(arm: str, f: Floats, loss: Floats | None = None, cell: str = "cell") -> list[Row]:
    """Rows of `f_cells`, from [carriers, pairs]. Unless given, the loss equals the gain."""
    return [
        _FIXED
        | {"cell": cell, "arm": arm, "carrier": f"c{carrier}", "value_a": pair, "value_b": pair}
        | {"pair_id": f"{cell}::{pair}::c{carrier}", **dict.fromkeys(_MEASURES, float(value))}
        | {"f_loss": float(value if loss is None else loss[carrier, pair])}
        for (carrier, pair), value in np.ndenumerate(f)
    ]


def _pairs(**arms: Floats) -> list[dict[str, Row]]:
    lanes = (rows_of(arm, f) for arm, f in arms.items())
    return [dict(zip(arms, rows, strict=True)) for rows in zip(*lanes, strict=True)]


def _limits(row: Row, name: str) -> Limits:
    return row[f"{name}_lo"], row[f"{name}_hi"]


def _arm(rng: Generator, stats: Analysis, shape: str, mean: float, carriers: int) -> Limits:
    pairs = _pairs(steered=SHAPES[shape](rng, mean, carriers, 3))
    found = Sample(pairs, False, stats).estimate("steered")
    return found.lo, found.hi


def _excess(rng: Generator, stats: Analysis, shape: str, carriers: int) -> Limits:
    steered, null = (SHAPES[shape](rng, mean, carriers, 3) for mean in (0.6, 0.1))
    found = Sample(_pairs(steered=steered, shuffled=null), False, stats).excess_over("shuffled")
    return found.lo, found.hi


def _route(rng: Generator, stats: Analysis, carriers: int) -> Limits:
    """A fifth of the pairs are lost, so the two sides hold different carriers."""
    rows = [
        row
        for cell, mean in {"variant": 0.7, "reference": 0.2}.items()
        for row in rows_of("steered", binary(rng, mean, carriers, 3), cell=cell)
        if rng.random() < 0.8
    ]
    (found,) = route_contrasts([Route("route", "reference", ["variant"])], ["ce"], rows, stats)
    return _limits(found, "difference")


def _slope(rng: Generator, stats: Analysis, carriers: int) -> Limits:
    levels = {"one": 1, "three": 3, "five": 5}
    rows = [
        row
        for cell, level in levels.items()
        for row in rows_of("steered", binary(rng, 0.95 - 0.15 * level, carriers, 3), cell=cell)
    ]
    (found,) = level_slopes([Series("series", levels)], ["ce"], rows, Estimator(stats))
    return _limits(found, "slope")


def _disruption(rng: Generator, stats: Analysis, carriers: int) -> Limits:
    excess = binary(rng, 0.3, carriers, 3) - binary(rng, 0.02, carriers, 3)
    names = ("excess_incoherence", "excess_flagged", "excess_tokens", "anchor_incoherence")
    rows = [row | dict.fromkeys(names, row["f_beh"]) for row in rows_of("steered", excess)]
    (found,) = disruption(rows, (), Estimator(stats))
    return _limits(found, "excess_incoherence")


def _attention(rng: Generator, stats: Analysis, carriers: int) -> Limits:
    kept = {
        (layer, 1.0): _pairs(
            steered=binary(rng, mean, carriers, 3), shuffled=binary(rng, 0.05, carriers, 3)
        )
        for layer, mean in enumerate((0.1, 0.7))
    }
    (found,) = attention_contrast(UNIT, kept, [LINEAR_ATTENTION, FULL_ATTENTION], stats)
    return _limits(found, "contrast")


def _margin(rng: Generator, stats: Analysis, carriers: int) -> Limits:
    shifts, clusters = skewed(rng, 1, carriers, 3).ravel(), np.arange(3 * carriers) // 3
    found = stats.intervals.mean(shifts, clusters.tolist(), scale=None)
    return found.lo, found.hi


def _unit_means(rng: Generator, units: int, pearson: float, floor: float = -np.inf) -> Floats:
    """[2, units]. With a floor, the units under it tie, as those without any effect do."""
    return rng.multivariate_normal([0, 0], [[1, pearson], [pearson, 1]], units).T.clip(floor)


def _spearman(rng: Generator, stats: Analysis, units: int, floor: float) -> Limits:
    noise = rng.normal(0, 1, (2, units, 12))
    means = _unit_means(rng, units, 0.8, floor)[..., None]
    pairs = (means + (noise - noise.mean(axis=2, keepdims=True)) * (means > floor)).round(9)
    found = rank_transfer(list(zip(*pairs.tolist(), strict=True)), TransferSettings(), stats)
    return _limits(found, "spearman")


def _correlates(rng: Generator, stats: Analysis, units: int, pearson: float) -> bool:
    x, y = _unit_means(rng, units, pearson).tolist()
    return (rank_correlation(x, y, stats.estimators).p or 0) < 0.05


def _f_cells(rng: Generator, shape: str, size: Sequence[int], *means: float) -> list[Row]:
    """The arms' gains, and then their losses if those differ."""
    drawn = [SHAPES[shape](rng, mean, *size) for mean in means]
    losses = drawn[3:] or drawn
    arms = zip(("steered", "shuffled", "crosstype"), drawn, losses, strict=False)
    return [row for arm, gain, loss in arms for row in rows_of(arm, gain, loss)]


def _is(
    rng: Generator, stats: Analysis, verdict: str, design: tuple[str, Any], means: Sequence[float]
) -> bool:
    f_cells = pa.Table.from_pylist(_f_cells(rng, *design, *means))
    units = summarise_units([UNIT], f_cells, NO_PROBES, stats)
    return bool(units["causal_verdict"][0].as_py() == verdict)


def _any_in_family(rng: Generator, carriers: int, first: Sequence[float]) -> bool:
    """Of 28 units, against one null. `first` is the first unit's two means."""
    names = [str(pair // 3) for pair in range(3 * carriers)]
    p = [
        exceeds_p(np.subtract(*(by_carrier(rng, m, carriers, 3) for m in means)).ravel(), names)
        for means in [first, *[(0.5, 0.5)] * 27]
    ]
    return bool(holm(p).min() < 0.05)


def _is_candidate(rng: Generator, stats: Analysis, carriers: int, mean: float) -> bool:
    f_act = pa.Table.from_pylist(_f_cells(rng, "graded", (carriers, 3), mean, 0.2, -0.5))
    return bool(select_units([UNIT], f_act, stats, 1)[0]["causal_verdict"] == "positive")


def _follows_length(rng: Generator, stats: Analysis, carriers: int, slope: float) -> bool:
    lengths = np.round(10 * graded(rng, 0, carriers, 3))
    rows = rows_of("steered", graded(rng, 0.4, carriers, 3) + slope * lengths)
    rows = [row | {"len_delta": n} for row, n in zip(rows, lengths.ravel(), strict=True)]
    unit = dict.fromkeys(("n_post_exclusion", "steered_mean", "causal_verdict", "sampling_unit"))
    unit |= {"cell": UNIT.cell, "slot": UNIT.slot, "family": None}
    (found,) = length_matched([unit], pa.Table.from_pylist(rows), -1, stats)
    return bool(found["len_delta_p"] < 0.05)


def cases(estimators: Estimators) -> Iterator[Case]:
    stats = Analysis(estimators=estimators, bootstrap_draws=500)
    yield from _intervals(stats)
    yield from _tests(stats)


def _intervals(stats: Analysis) -> Iterator[Case]:
    case = partial(IntervalCase, kind="patching", no_effect=0)
    for shape, mean, carriers, power in (
        ("0 or 1", 0.3, 2, 0),
        ("0 or 1", 0.3, 4, 0),
        ("0 or 1", 0.05, 12, 0),
        ("0 or 1", 0.5, 12, 0.95),
        ("whole carriers", 0.25, 12, 0),
        ("graded", 0.4, 12, 0.95),
        ("skewed", 0.4, 12, 0.8),
    ):
        yield case(
            quantity="an arm's F",
            data=f"{shape}, mean {mean}",
            size=f"{carriers} carriers",
            limits=partial(_arm, stats=stats, shape=shape, mean=mean, carriers=carriers),
            truth=mean,
            min_power=power,
            is_quick=shape == "0 or 1",
        )
    for shape, carriers, power in (
        ("whole carriers", 2, 0),
        ("0 or 1", 12, 0.7),
        ("graded", 12, 0.9),
    ):
        yield case(
            quantity="a paired difference in F",
            data=f"{shape}, 0.6 less 0.1",
            size=f"{carriers} carriers",
            limits=partial(_excess, stats=stats, shape=shape, carriers=carriers),
            truth=0.5,
            min_power=power,
        )
    for quantity, data, function, truth, fewest, power in (
        ("`route_contrasts`", "0 or 1, 0.7 less 0.2", _route, 0.5, 2, 0.6),
        ("`level_slopes`", "0 or 1, slope -0.15", _slope, -0.15, 2, 0.8),
        ("`disruption`", "0 or 1, 0.3 less 0.02", _disruption, 0.28, 2, 0.1),
        ("`stage2_attention`", "0 or 1, 0.7 less 0.1", _attention, 0.6, 2, 0.8),
        ("`margin_units`", "skewed, mean 1", _margin, 1, 6, 0.8),
    ):
        for carriers in (fewest, 12):
            yield case(
                quantity=quantity,
                data=data,
                size=f"{carriers} carriers",
                limits=partial(function, stats=stats, carriers=carriers),
                truth=truth,
                min_power=power * (carriers == 12),
                runs=500,
            )
    for data, floor, units in (
        ("normal", -np.inf, 5),
        ("normal", -np.inf, 31),
        ("half tie", 0, 31),
    ):
        population = _unit_means(np.random.default_rng(0), 50_000, 0.8, floor).tolist()
        truth = rank_correlation(*population).rho or 0
        yield case(
            quantity="`transfer_summary`, Spearman",
            data=f"{data}, rho {truth:.2f}",
            size=f"{units} units",
            limits=partial(_spearman, stats=stats, units=units, floor=floor),
            truth=truth,
            min_power=0.9 * (units == 31),
            runs=500,
        )


def _tests(stats: Analysis) -> Iterator[Case]:
    """Under the null, the steered arm equals one null and beats the other, which is the worst."""
    case = partial(TestCase, kind="patching", runs=500)
    for shape, size, power in (
        ("0 or 1", (4, 3), 0.3),
        ("whole carriers", (4, 3), 0),
        ("0 or 1", (12, 3), 0.9),
        ("graded", (12, 3), 0.9),
    ):
        is_found = partial(_is, stats=stats, verdict="positive", design=(shape, size))
        yield case(
            quantity="verdict `positive`",
            data=f"{shape}; gain 0.6",
            size=f"{size[0]} carriers",
            on_null=partial(is_found, means=(0.4, 0.4, 0)),
            on_effect=partial(is_found, means=(0.6, 0.05, 0.05)),
            min_power=power,
        )
    for carriers, power in ((4, 0), (6, 0.3), (12, 0.8)) if stats.is_calibrated else ():
        yield case(
            quantity="any `positive` of 28 units",
            data="whole carriers; one gain of 0.9",
            size=f"{carriers} carriers",
            on_null=partial(_any_in_family, carriers=carriers, first=(0.5, 0.5)),
            on_effect=partial(_any_in_family, carriers=carriers, first=(0.9, 0)),
            min_power=power,
        )
    for carriers, power in ((4, 0.3), (12, 0.9)):
        size, design = f"{carriers} carriers", ("0 or 1", (carriers, 3))
        is_found = partial(_is, stats=stats, verdict="erases-only", design=design)
        yield case(
            quantity="verdict `erases-only`",
            data="0 or 1; loss 0.8",
            size=size,
            on_null=partial(is_found, means=(0, 0, 0, 0.5, 0.5, 0)),
            on_effect=partial(is_found, means=(0, 0, 0, 0.8, 0.05, 0.05)),
            min_power=power * stats.is_calibrated,
        )
        yield case(
            quantity="`stage2_candidates` verdict",
            data="graded; F_act 0.6",
            size=size,
            on_null=partial(_is_candidate, stats=stats, carriers=carriers, mean=0.2),
            on_effect=partial(_is_candidate, stats=stats, carriers=carriers, mean=0.6),
            min_power=power,
            runs=300,
        )
    for carriers, power in ((6, 0.3), (12, 0.8)):
        yield case(
            quantity="`length_matched.len_delta_p`",
            data="graded; 0.1 a token",
            size=f"{carriers} carriers",
            on_null=partial(_follows_length, stats=stats, carriers=carriers, slope=0),
            on_effect=partial(_follows_length, stats=stats, carriers=carriers, slope=0.1),
            min_power=power,
        )
    for units in (3, 31):
        yield case(
            quantity="a rank correlation's p",
            data="normal; r 0.6",
            size=f"{units} units",
            on_null=partial(_correlates, stats=stats, units=units, pearson=0),
            on_effect=partial(_correlates, stats=stats, units=units, pearson=0.6),
            min_power=0.8 * (units == 31),
            is_quick=units == 3,
        )
