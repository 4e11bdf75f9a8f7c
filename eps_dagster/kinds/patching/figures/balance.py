"""Draw the balance between an instruction and examples that conflict, and how a patch moves it."""

from collections.abc import Mapping, Sequence

import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend import Row
from eps_dagster.extend.drawing import FigureData, Panel, Plot, Rows
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.effect_measures import SWAP
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.inputs import (
    analysis_of,
    rows_in_order,
)
from eps_dagster.kinds.patching.samples import kept_pairs
from eps_dagster.kinds.patching.secondary.groups import groups_of

_PER_PAIR = {"shift": "delta_shift", "normalised": "f_beh"}  # each panel's column
_KEY = (
    "The balance is (demonstrated score - instructed score) / 100, so a positive one favours the "
    "demonstration. Normalised, 1 is the shift of a full context swap, whichever way that "
    f"goes. The verdict and its n are those of the unit table. {forest.UNTESTABLE_KEY}"
)


def conflict_balance(data: FigureData) -> Plot:
    units, rows = _conflicts(data), data.rows("conflict_balance")
    spans = {name: forest.ends_of(rows, name) for name in _PER_PAIR}
    title = "Which source wins when instruction and examples conflict"
    frame, unit_of = _frame(data, spans, title, "Means with intervals."), forest.by_unit(units)
    for row in rows:
        key = row["cell"], row["slot"]
        for name in _PER_PAIR:
            lane = frame.lane(key, name, row["arm"])
            lane.interval(forest.interval_of(row, name), hollow=forest.is_untestable(unit_of[key]))
    return Plot(frame.figure, data.table("conflict_balance"))


def conflict_balance_pairs(data: FigureData) -> Plot:
    units, kept = _conflicts(data), kept_pairs(data.table("pair_effects"), analysis_of(data), SWAP)
    kept = kept.filter(pc.field("cell").isin(forest.cells_in(units)) & pc.field("f_beh").is_valid())
    spans = {name: kept[column].to_pylist() for name, column in _PER_PAIR.items()}
    caption = "One point per pair kept. Black ticks are the means."
    frame = _frame(data, spans, "The pairs behind each balance shift", caption)
    lanes, unit_of = grouped(kept.to_pylist(), "cell", "slot", "arm"), forest.by_unit(units)
    for row in data.rows("conflict_balance"):
        key = row["cell"], row["slot"]
        for name, column in _PER_PAIR.items():
            values = [pair[column] for pair in lanes.get((*key, row["arm"]), [])]
            lane = frame.lane(key, name, row["arm"])
            lane.swarm(values, row[f"{name}_mean"], hollow=forest.is_untestable(unit_of[key]))
    return Plot(frame.figure, kept.select(["cell", "slot", "arm", "pair_id", *_PER_PAIR.values()]))


def _conflicts(data: FigureData) -> list[Row]:
    cells = groups_of(data.design).conflicts
    return [unit for unit in rows_in_order(data, "units") if unit["cell"] in cells]


def _frame(
    data: FigureData, spans: Mapping[str, Sequence[float | None]], title: str, caption: str
) -> Rows:
    units, rows = _conflicts(data), data.rows("conflict_balance")
    panels = {
        "shift": Panel("Shift", "Patched balance, less unpatched", spans["shift"], rules=(0.0,)),
        "normalised": Panel("Normalised", "Fraction of a full context swap", spans["normalised"]),
    }
    frame = Rows(
        forest.by_slot(units),
        panels,
        forest.arm_lanes(rows),
        title=title,
        captions=[f"{caption} {_KEY}", data.note],
        min_row_height=forest.TWO_LINES,
    )
    for key, unit in forest.by_unit(units).items():
        forest.annotate(frame, key, "normalised", unit)
    for row in rows:
        if row["arm"] == STEERED and row["floor_balance"] is not None:
            text = f"unpatched\n{row['floor_balance']:+z.2f}"
            frame.note((row["cell"], row["slot"]), "shift", text)
    return frame
