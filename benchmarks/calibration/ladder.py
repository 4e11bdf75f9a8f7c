"""A ladder's intervals, verdicts and trends, and its decay."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.calibration.cases import Case, IntervalCase, Limits, TestCase
from benchmarks.calibration.data import SHAPES
from eps_dagster.kinds.ladder.decay.contrast import Label, Unit, contrast_row, curve_rows
from eps_dagster.kinds.ladder.design import ARMS, ERASE, INSTALL, Direction
from eps_dagster.kinds.ladder.settings import LadderStatsSettings
from eps_dagster.kinds.ladder.trends import trend
from eps_dagster.kinds.ladder.verdicts import LadderVerdict, asymmetry_rows, effects_of, unit_rows
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.stats import Estimators
from eps_dagster.store.shard import Row

STATS = LadderStatsSettings(bootstrap_draws=500)
Design = tuple[str, int]  # a shape, and the number of carriers


def _cells(
    rng: Generator, design: Design, direction: Direction, means: Sequence[float], netted: float = 1
) -> list[Row]:
    shape, carriers = design
    return [
        {"direction": direction.name, "slot": "ce", "arm": arm, "carrier": str(carrier)}
        | {"f_target": f, "f_netted": netted * f}
        for arm, mean in zip(ARMS, means, strict=False)
        for carrier, f in enumerate(SHAPES[shape](rng, mean, carriers, 1).ravel().tolist())
    ]


def _units(estimators: Estimators, directions: Sequence[Direction], cells: list[Row]) -> list[Row]:
    return unit_rows(directions, ["ce"], cells, [d.rung for d in directions], STATS, estimators)


def _arm(rng: Generator, estimators: Estimators, design: Design, mean: float) -> Limits:
    install = Direction(INSTALL, "rung", 1)
    (unit,) = _units(estimators, [install], _cells(rng, design, install, [mean]))
    return unit["steered_lo"], unit["steered_hi"]


def _asymmetry(rng: Generator, estimators: Estimators, design: Design) -> Limits:
    install, erase = (Direction(kind, "rung", 1) for kind in (INSTALL, ERASE))
    effects = effects_of(_cells(rng, design, install, [0.1]) + _cells(rng, design, erase, [0.8]))
    (row,) = asymmetry_rows([install], ["ce"], effects, STATS.intervals(estimators))
    return row["difference_lo"], row["difference_hi"]


def _any_transfers(
    rng: Generator,
    estimators: Estimators,
    design: Design,
    rungs: Sequence[Sequence[float]],
    netted: float = 1,
) -> bool:
    """Erases, which no flag withholds. Each rung is its arms' means."""
    erases = [Direction(ERASE, str(rung), 1) for rung in range(len(rungs))]
    cells = [
        row
        for erase, means in zip(erases, rungs, strict=True)
        for row in _cells(rng, design, erase, means, netted)
    ]
    return any(u["verdict"] == LadderVerdict.TRANSFERS for u in _units(estimators, erases, cells))


def _rises(rng: Generator, estimators: Estimators, design: Design, rungs: int, rise: float) -> bool:
    shape, carriers = design
    means = np.linspace(0.5 - rise / 2, 0.5 + rise / 2, rungs)
    ladder = [
        (rank, {str(c): f for c, f in enumerate(SHAPES[shape](rng, mean, carriers, 1).ravel())})
        for rank, mean in enumerate(means)
    ]
    return bool((trend(ladder, 199, rng, estimators)["p_one_sided"] or 1) < 0.05)


def _decay_units(rng: Generator, carriers: int, answers: int, fading: float) -> list[Unit]:
    """A patched answer scores 0.5, and loses that by its end with a chance whose mean is `fading`,
    and which differs by carrier. A prompted one scores 0.9, and loses 0.5 one time in ten."""
    units = []
    for carrier in range(carriers):
        rates = rng.beta(5 * fading, 5 * (1 - fading)), rng.beta(0.5, 4.5)
        patched, prompted = 0.5 * rng.binomial([answers, 2 * answers], rates) / answers / [1, 2]
        first = {STEERED: 0.5, "ceiling": 0.9, "floor": 0.0, "f": 0.5 / 0.9}
        last = first | {STEERED: 0.5 - patched, "ceiling": 0.9 - prompted}
        last["f"] = last[STEERED] / last["ceiling"]
        units.append(Unit("rung", "ce", str(carrier), [first, first, first, last], answers))
    return units


def _contrast(
    rng: Generator, estimators: Estimators, carriers: int, answers: int, fading: float
) -> Row:
    units = _decay_units(rng, carriers, answers, fading)
    return contrast_row(units, STATS.intervals(estimators), STATS.min_carriers)


def _drop(rng: Generator, estimators: Estimators, carriers: int, answers: int, name: str) -> Limits:
    row = _contrast(rng, estimators, carriers, answers, 0.7)
    return row[f"{name}_lo"], row[f"{name}_hi"]


def _is_labelled(
    rng: Generator, estimators: Estimators, carriers: int, answers: int, fading: float
) -> bool:
    label = _contrast(rng, estimators, carriers, answers, fading)["label"]
    return label in (Label.DECAYS_FASTER, Label.MORE_PERSISTENT)


def _curve(rng: Generator, estimators: Estimators, carriers: int) -> Limits:
    rows = curve_rows(_decay_units(rng, carriers, 5, 0.3), STATS.intervals(estimators))
    last = next(row for row in rows if (row["measure"], row["segment"]) == (STEERED, 4))
    return last["value_lo"], last["value_hi"]


def cases(estimators: Estimators) -> Iterator[Case]:
    yield from _of_rungs(estimators)
    yield from _of_decay(estimators)


def _of_rungs(estimators: Estimators) -> Iterator[Case]:
    interval = partial(IntervalCase, kind="ladder", no_effect=0)
    for shape, mean, carriers, power in (
        ("0 or 1", 0.2, 2, 0),
        ("0 or 1", 0.5, 4, 0),
        ("whole carriers", 0.2, 6, 0),
        ("graded", 0.6, 6, 0.9),
        ("skewed", 0.3, 6, 0.2),
    ):
        yield interval(
            quantity="an arm's F_target",
            data=f"{shape}, mean {mean}",
            size=f"{carriers} carriers",
            limits=partial(_arm, estimators=estimators, design=(shape, carriers), mean=mean),
            truth=mean,
            min_power=power,
            is_quick=carriers == 6,
        )
    for shape, carriers, power in (("0 or 1", 2, 0), ("graded", 6, 0.7)):
        yield interval(
            quantity="a paired difference in F_target",
            data=f"{shape}, 0.8 less 0.1",
            size=f"{carriers} carriers",
            limits=partial(_asymmetry, estimators=estimators, design=(shape, carriers)),
            truth=0.7,
            min_power=power,
        )
    test = partial(TestCase, kind="ladder")
    for shape, carriers, rungs, power in (
        ("0 or 1", 4, 1, 0.2),
        ("0 or 1", 6, 1, 0.6),
        ("0 or 1", 6, 6, 0.4),
        ("whole carriers", 5, 6, 0.4),
        ("graded", 6, 6, 0.5),
    ):
        found = partial(_any_transfers, estimators=estimators, design=(shape, carriers))
        yield test(
            quantity="any verdict `transfers`",
            data=f"{shape}; one rung at 0.9",
            size=f"{carriers} carriers, {rungs} rung{'s' * (rungs > 1)}",
            on_null=partial(found, rungs=[(0.5, -0.5 * (shape == "graded"), 0.5)] * rungs),
            on_effect=partial(found, rungs=[(0.9, 0, 0.05), *[(0, 0, 0)] * (rungs - 1)]),
            min_power=power,
        )
    found = partial(_any_transfers, estimators=estimators, design=("graded", 6), rungs=[(1, 0, 0)])
    yield test(
        quantity="an erase `transfers`",
        data="destroyed answers; plain ones",
        size="6 carriers",
        on_null=partial(found, netted=0.5),
        on_effect=found,
        min_power=0.9,
        runs=200,
        is_quick=True,
    )
    for shape, carriers, rungs, power in (
        ("0 or 1", 2, 3, 0),
        ("graded", 6, 3, 0.8),
        ("graded", 6, 6, 0.9),
    ):
        rises = partial(_rises, estimators=estimators, design=(shape, carriers), rungs=rungs)
        yield test(
            quantity="`ladder_trends`, `ladder_folds`",
            data=f"{shape}; a rise of 0.6",
            size=f"{carriers} carriers, {rungs} rungs",
            on_null=partial(rises, rise=0),
            on_effect=partial(rises, rise=0.6),
            min_power=power,
        )


def _of_decay(estimators: Estimators) -> Iterator[Case]:
    interval = partial(IntervalCase, kind="ladder", no_effect=0)
    for carriers, answers, power in ((2, 1, 0), (6, 15, 0.8)):
        size = f"{carriers} carriers of {answers} answer{'s' * (answers > 1)}"
        sized = {"estimators": estimators, "carriers": carriers, "answers": answers}
        population = _decay_units(np.random.default_rng(0), 10_000, answers, 0.7)
        in_f = float(np.mean([unit.contrasts["delta_d_f"] for unit in population]))
        for quantity, name, truth in (("ΔD", "delta_d", 0.3), ("ΔD_F", "delta_d_f", in_f)):
            yield interval(
                quantity=f"decay's {quantity}",
                data=f"some answers fade, mean {truth:.1f}",
                size=size,
                limits=partial(_drop, **sized, name=name),
                truth=truth,
                min_power=power,
            )
        yield interval(
            quantity="`decay_curves`",
            data="some answers fade, mean 0.35",
            size=f"{carriers} carriers",
            limits=partial(_curve, estimators=estimators, carriers=carriers),
            truth=0.35,
            min_power=power,
            runs=500,
        )
    for carriers, answers, power in ((4, 1, 0), (6, 15, 0.8)):
        labelled = partial(_is_labelled, estimators=estimators, carriers=carriers, answers=answers)
        yield TestCase(
            kind="ladder",
            quantity="decay's label",
            data="some answers fade; ΔD 0.3",
            size=f"{carriers} carriers of {answers} answer{'s' * (answers > 1)}",
            on_null=partial(labelled, fading=0.1),
            on_effect=partial(labelled, fading=0.7),
            min_power=power,
        )
