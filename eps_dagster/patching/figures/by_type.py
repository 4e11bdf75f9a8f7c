"""F for each type of information: as means with intervals, and pair by pair."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.figures.forest import Forest, arms_in, by_unit, is_untestable
from eps_dagster.patching.figures.marks import ARMS
from eps_dagster.patching.samples import (
    FIRST_TOKEN,
    TESTED_ARMS,
    Pair,
    Row,
    Sample,
    estimate,
    finite,
    kept_pairs,
    pairs_by_unit,
)
from eps_dagster.plotting import Plot
from eps_dagster.stats import Estimate

_LANE = [(name, pa.string()) for name in ("cell", "slot", "arm", "causal_verdict")]
_MEANS = pa.schema(
    [*_LANE, ("n", pa.int64()), *[(name, pa.float64()) for name in ("mean", "lo", "hi")]]
)
_PAIRS = pa.schema([*_LANE, ("pair_id", pa.string()), ("f_beh", pa.float64())])


def f_by_type(
    units: pa.Table, f_cells: pa.Table, settings: StatsSettings, note: str | None
) -> Plot:
    rows = units.to_pylist()
    kept = pairs_by_unit(kept_pairs(f_cells, settings))
    means = [
        _lane(unit, arm) | vars(interval)
        for unit in rows
        for arm, interval in _estimates(unit, kept.get((unit["cell"], unit["slot"]), []), settings)
    ]
    drawn = [lane for lane in means if lane["mean"] is not None]
    caption = (
        f"Means with {100 * settings.confidence:g}% bootstrap intervals over the n pairs kept. "
        "Positive: the steered interval lies above both nulls' and the Holm-adjusted "
        f"p is below {settings.alpha:g}."
    )
    forest = Forest(
        rows,
        arms_in(drawn),
        [lane[part] for lane in drawn for part in ("mean", "lo", "hi") if lane[part] is not None],
        title="How much of a context swap one patched position reproduces",
        captions=[caption + untestable_key(drawn, settings), note],
    )
    for lane in drawn:
        found = Estimate(lane["n"], lane["mean"], lane["lo"], lane["hi"])
        place = forest.lane(lane["cell"], lane["slot"], lane["arm"])
        place.interval(found, hollow=is_untestable(lane))
    return Plot(forest.figure, pa.Table.from_pylist(means, schema=_MEANS))


def f_by_type_pairs(
    units: pa.Table, f_cells: pa.Table, settings: StatsSettings, note: str | None
) -> Plot:
    rows = units.to_pylist()
    kept = pairs_by_unit(kept_pairs(f_cells, settings))
    points = [
        _lane(unit, arm) | {"pair_id": pair[arm]["pair_id"], "f_beh": pair[arm]["f_beh"]}
        for unit in rows
        for arm in ARMS
        for pair in kept.get((unit["cell"], unit["slot"]), [])
        if arm in pair and finite(pair[arm]["f_beh"]) is not None
    ]
    caption = (
        f"One point per pair kept: its anchors lie at least {settings.min_separation:g} apart, and "
        "it has an F in the steered and null arms. Black ticks are the means."
    )
    forest = Forest(
        rows,
        arms_in(points),
        [point["f_beh"] for point in points],
        title="The pairs behind each mean",
        captions=[caption + untestable_key(points, settings), note],
    )
    unit_of = by_unit(rows)
    for (cell, slot, arm), lane in groupby(points, itemgetter("cell", "slot", "arm")):
        unit, f_beh = unit_of[cell, slot], [point["f_beh"] for point in lane]
        forest.lane(cell, slot, arm).swarm(f_beh, unit[f"{arm}_mean"], hollow=is_untestable(unit))
    return Plot(forest.figure, pa.Table.from_pylist(points, schema=_PAIRS))


def _estimates(
    unit: Row, pairs: Sequence[Pair], settings: StatsSettings
) -> Iterator[tuple[str, Estimate]]:
    for arm in TESTED_ARMS:
        mean, lo, hi = (unit[f"{arm}_{part}"] for part in ("mean", "lo", "hi"))
        yield arm, Estimate(0 if mean is None else unit["n_post_exclusion"], mean, lo, hi)
    if unit["first_token_n"]:  # the unit table holds the interval of its contrast, not its own
        sample = Sample(pairs, by_carrier=unit["sampling_unit"] == "carrier")
        yield FIRST_TOKEN, estimate(sample.series(FIRST_TOKEN), settings)


def _lane(unit: Row, arm: str) -> Row:
    return {name: unit[name] for name in ("cell", "slot", "causal_verdict")} | {"arm": arm}


def untestable_key(lanes: Sequence[Row], settings: StatsSettings) -> str:
    if not any(map(is_untestable, lanes)):
        return ""
    return (
        f" Hollow marks are untestable: n is under {settings.min_pairs}, or a null arm is absent."
    )
