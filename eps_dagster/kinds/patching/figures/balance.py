"""The balance between an instruction and examples that conflict, and how a patch moves it."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend.drawing import Panel, Plot, Rows
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.kinds.patching.samples import Row

_PER_PAIR = {"shift": "delta_shift", "normalised": "f_beh"}  # each panel's column
_KEY = (
    "The balance is (demonstrated score - instructed score) / 100, so a positive one favours the "
    "demonstration. Normalised, 1 is the shift of a full context swap, whichever way that "
    f"goes. The verdict and its n are those of the unit table. {forest.UNTESTABLE_KEY}"
)


def conflict_balance(units: Sequence[Row], balance: pa.Table, note: str) -> Plot:
    """`units` are those of the conflict cells."""
    rows, unit_of = balance.to_pylist(), forest.by_unit(units)
    spans = {name: forest.ends_of(rows, name) for name in _PER_PAIR}
    title = "Which source wins when instruction and examples conflict"
    frame = _frame(units, rows, spans, title, [f"Means with intervals. {_KEY}", note])
    for row in rows:
        key = row["cell"], row["slot"]
        for name in _PER_PAIR:
            lane = frame.lane(key, name, row["arm"])
            lane.interval(forest.interval_of(row, name), hollow=forest.is_untestable(unit_of[key]))
    return Plot(frame.figure, balance)


def conflict_balance_pairs(
    units: Sequence[Row], balance: pa.Table, kept: pa.Table, note: str
) -> Plot:
    rows, unit_of = balance.to_pylist(), forest.by_unit(units)
    is_conflict = pc.field("cell").isin([unit["cell"] for unit in units])
    data = kept.filter(is_conflict & pc.field("f_beh").is_valid())
    spans = {name: data[column].to_pylist() for name, column in _PER_PAIR.items()}
    caption = f"One point per pair kept. Black ticks are the means. {_KEY}"
    frame = _frame(units, rows, spans, "The pairs behind each balance shift", [caption, note])
    lanes = grouped(data.to_pylist(), "cell", "slot", "arm")
    for row in rows:
        key = row["cell"], row["slot"]
        for name, column in _PER_PAIR.items():
            values = [pair[column] for pair in lanes.get((*key, row["arm"]), [])]
            lane = frame.lane(key, name, row["arm"])
            lane.swarm(values, row[f"{name}_mean"], hollow=forest.is_untestable(unit_of[key]))
    return Plot(frame.figure, data.select(["cell", "slot", "arm", "pair_id", *_PER_PAIR.values()]))


def _frame(
    units: Sequence[Row],
    rows: Sequence[Row],
    spans: Mapping[str, Sequence[float | None]],
    title: str,
    captions: Sequence[str],
) -> Rows:
    panels = {
        "shift": Panel("Shift", "Patched balance, less unpatched", spans["shift"], rules=(0.0,)),
        "normalised": Panel("Normalised", "Fraction of a full context swap", spans["normalised"]),
    }
    lanes = {arm: ARM_MARKS[arm] for arm in forest.arms_in(rows)}
    frame = Rows(
        forest.by_slot(units),
        panels,
        lanes,
        title=title,
        captions=captions,
        min_row_height=forest.TWO_LINES,
    )
    for key, unit in forest.by_unit(units).items():
        forest.annotate(frame, key, "normalised", unit)
    for row in rows:
        if row["arm"] == STEERED and row["floor_balance"] is not None:
            text = f"unpatched\n{row['floor_balance']:+z.2f}"
            frame.note((row["cell"], row["slot"]), "shift", text)
    return frame
