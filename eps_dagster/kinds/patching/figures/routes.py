"""The same information by different routes."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend.drawing import Entry, Plot
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.effect_measures import Measure
from eps_dagster.kinds.patching.figures.forest import (
    UNTESTABLE_KEY,
    Forest,
    by_unit,
    ends_of,
    interval_of,
    is_untestable,
)
from eps_dagster.kinds.patching.secondary.groups import Route


def route_contrasts(routes: Sequence[Route], units: pa.Table, measure: Measure, note: str) -> Plot:
    entries = _entries(routes)
    data = _of_cells(units, entries)
    rows = data.to_pylist()
    caption = (
        "Steered means with intervals. The first cell of a route is its reference, and "
        f"the table route_contrasts has the differences from it. {UNTESTABLE_KEY}"
    )
    forest = Forest(
        rows,
        [STEERED],
        ends_of(rows, STEERED),
        measure=measure,
        title="The same information, delivered by different routes",
        captions=[caption, note],
        entries=entries,
    )
    for unit in rows:
        lane = forest.lane(unit["cell"], unit["slot"], STEERED)
        lane.interval(interval_of(unit, STEERED), hollow=is_untestable(unit))
    shown = ["cell", "slot", "n_post_exclusion", "steered_mean", "steered_lo", "steered_hi"]
    return Plot(forest.figure, data.select(shown))


def route_contrasts_pairs(
    routes: Sequence[Route], units: pa.Table, kept: pa.Table, measure: Measure, note: str
) -> Plot:
    entries = _entries(routes)
    rows = _of_cells(units, entries).to_pylist()
    data = _of_cells(kept, entries).filter(pc.field("arm") == STEERED)
    forest = Forest(
        rows,
        [STEERED],
        data[measure.column].to_pylist(),
        measure=measure,
        title="The pairs behind each route's mean",
        captions=[f"One point per pair kept. Black ticks are the means. {UNTESTABLE_KEY}", note],
        entries=entries,
    )
    unit_of = by_unit(rows)
    for (cell, slot), pairs in grouped(data.to_pylist(), "cell", "slot").items():
        unit, lane = unit_of[cell, slot], forest.lane(cell, slot, STEERED)
        lane.swarm(
            [p[measure.column] for p in pairs], unit["steered_mean"], hollow=is_untestable(unit)
        )
    return Plot(forest.figure, data.select(["cell", "slot", "pair_id", measure.column]))


def _entries(routes: Sequence[Route]) -> list[Entry]:
    return [
        Entry(cell, cell, f"Route {route.name}")
        for route in routes
        for cell in (route.reference, *route.variants)
    ]


def _of_cells(table: pa.Table, entries: Sequence[Entry]) -> pa.Table:
    return table.filter(pc.field("cell").isin([entry.key for entry in entries]))
