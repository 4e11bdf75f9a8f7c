"""Draw the effect of the same information, delivered by different routes."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.extend.drawing import Entry, FigureData, Plot
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.inputs import analysis_of, kept_effects, table_in_order
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.kinds.patching.secondary.groups import groups_of


def route_contrasts(data: FigureData) -> Plot:
    units = _on_a_route(data, table_in_order(data, "units"))
    rows, title = units.to_pylist(), "The same information, delivered by different routes"
    caption = (
        "Steered means with intervals. The first cell of a route is its reference, and "
        "the table route_contrasts has the differences from it."
    )
    frame = _frame(data, forest.ends_of(rows, STEERED), title, caption)
    for unit in rows:
        lane = frame.lane(unit["cell"], unit["slot"], STEERED)
        lane.interval(forest.interval_of(unit, STEERED), hollow=forest.is_untestable(unit))
    shown = ["cell", "slot", "n_post_exclusion", "steered_mean", "steered_lo", "steered_hi"]
    return Plot(frame.figure, units.select(shown))


def route_contrasts_pairs(data: FigureData) -> Plot:
    column = analysis_of(data).measure.column
    pairs = _on_a_route(data, kept_effects(data)).filter(pc.field("arm") == STEERED)
    caption = "One point per pair kept. Black ticks are the means."
    frame = _frame(data, pairs[column].to_pylist(), "The pairs behind each route's mean", caption)
    frame.swarms(pairs.to_pylist())
    return Plot(frame.figure, pairs.select(["cell", "slot", "pair_id", column]))


def _frame(
    data: FigureData, spanned: Sequence[float | None], title: str, caption: str
) -> forest.Forest:
    return forest.Forest(
        _on_a_route(data, data.table("units")).to_pylist(),
        {STEERED: ARM_MARKS[STEERED]},
        spanned,
        measure=analysis_of(data).measure,
        title=title,
        captions=[f"{caption} {forest.UNTESTABLE_KEY}", data.note],
        entries=_entries(data),
    )


def _entries(data: FigureData) -> list[Entry]:
    return [
        Entry(cell, cell, f"Route {route.name}")
        for route in groups_of(data.design).routes
        for cell in (route.reference, *route.variants)
    ]


def _on_a_route(data: FigureData, table: pa.Table) -> pa.Table:
    return table.filter(pc.field("cell").isin([entry.key for entry in _entries(data)]))
