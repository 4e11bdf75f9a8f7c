"""Show whether an effect rests on the pair's two contexts differing in length."""

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend.drawing import GREY, VERMILION, Entry, FigureData, Mark, Panel, Plot, Rows
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.inputs import analysis_of, rows_in_order
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS


def length_matched(data: FigureData) -> Plot:
    units, recounts = rows_in_order(data, "units"), data.table("length_matched")
    rows, unit_of, cells = recounts.to_pylist(), forest.by_unit(units), forest.cells_in(units)
    pairs = data.table("pairs").filter(pc.field("is_intact") & pc.field("cell").isin(cells))
    spanned = forest.ends_of([*rows, *units], STEERED)
    panels = forest.slot_panels(units, analysis_of(data).measure.axis, spanned)
    max_len_delta = data.design.settings.secondary.max_len_delta
    rules = (-max_len_delta, 0, max_len_delta)
    panels["delta"] = Panel("Lengths", "Tokens in B, less A", pairs["len_delta"].to_pylist(), rules)
    caption = (
        f"A pair is matched if its contexts differ by up to {max_len_delta} tokens. Steered means "
        "with intervals, and beside them the matched n of all. A unit without a matched "
        f"pair has no such mark. {forest.UNTESTABLE_KEY} The last panel has a point per pair."
    )
    lanes = {
        "all": Mark("all kept pairs", ARM_MARKS[STEERED].colour, "o", 5.2),
        "matched": Mark("length-matched pairs", VERMILION, "s"),
    }
    frame = Rows(
        [Entry(cell, cell) for cell in cells],
        panels,
        lanes,
        title="The effect on pairs of equal length",
        captions=[caption, data.note],
        panel_width=200,
    )
    for row in rows:
        cell, slot = row["cell"], row["slot"]
        for name, source in (("all", unit_of[cell, slot]), ("matched", row)):
            found, hollow = forest.interval_of(source, STEERED), forest.is_untestable(source)
            frame.lane(cell, slot, name).interval(found, hollow=hollow)
        frame.note(cell, slot, f"{row['n']} of {row['full_n']}")
        if row["full_n"] == 0:
            frame.blank(cell, slot, "no pair kept")
    deltas = {
        cell: [pair["len_delta"] for pair in members]
        for (cell,), members in grouped(pairs.to_pylist(), "cell").items()
    }
    for cell, values in deltas.items():
        frame.whole(cell, "delta", Mark("", GREY, "o")).swarm(values)
    lists = pa.array([deltas.get(row["cell"], []) for row in rows], pa.list_(pa.int64()))
    return Plot(frame.figure, recounts.append_column("len_deltas", lists))
