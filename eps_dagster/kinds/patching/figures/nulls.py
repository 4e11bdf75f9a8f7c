"""A null arm split by its donors, which shows whether some of them carry an effect of their own."""

from collections.abc import Container, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend.drawing import Entry, Mark, Panel, Rows
from eps_dagster.kinds.patching.effect_measures import Measure
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS, SLOT_NAMES
from eps_dagster.kinds.patching.samples import Row
from eps_dagster.kinds.patching.secondary.diagnostics import donor_of
from eps_dagster.reporting.plotting import RULE, Plot

_SPLIT = {"shuffled": "value", "crosstype": "type"}
_NOTHING = "none"


def null_by_donor(
    arm: str,
    units: Sequence[Row],
    breakouts: pa.Table,
    kept: Sequence[Row],
    always: Container[str],
    measure: Measure,
    note: str,
) -> Plot:
    """Shows the cells where the arm's interval excludes zero at some slot, and those `always`."""
    breakouts = breakouts.filter(pc.field("arm") == arm)
    is_off = {row["cell"] for row in breakouts.to_pylist() if row["pooled_excludes_zero"]}
    cells = list(dict.fromkeys(unit["cell"] for unit in units))
    shown = [cell for cell in cells if cell in is_off or cell in always]
    data = breakouts.filter(pc.field("cell").isin(pa.array(shown, pa.string())))
    rows = sorted(data.to_pylist(), key=lambda row: (cells.index(row["cell"]), row["donor"]))
    pairs = [row | {"donor": donor_of(row)} for row in kept if row["arm"] == arm]
    values = {
        key: [pair[measure.column] for pair in members]
        for key, members in grouped(pairs, "cell", "slot", "donor").items()
        if key[0] in shown
    }
    entries = [Entry(key, f"from {key[1]}", key[0]) for key in grouped(rows, "cell", "donor")]
    caption = (
        f"Under each cell are its donors' {_SPLIT[arm]}s. Means with intervals, over the "
        f"kept pairs in grey. {len(is_off)} of {len(cells)} cells have a pooled interval that "
        f"excludes zero at some slot, where n is bold. {forest.UNTESTABLE_KEY} The table "
        "null_breakouts has every cell."
    )
    spanned = [value for each in values.values() for value in each]
    frame = Rows(
        entries or [Entry(_NOTHING, "")],
        {slot: Panel(SLOT_NAMES[slot], measure.axis, spanned) for slot in forest.slots_in(units)},
        {arm: ARM_MARKS[arm]},
        title=f"The {ARM_MARKS[arm].label}, by donor {_SPLIT[arm]}",
        captions=[caption, note],
    )
    unit_of = forest.by_unit(units)
    for row in rows:
        cell, slot, donor = row["cell"], row["slot"], row["donor"]
        frame.whole((cell, donor), slot, Mark("", RULE, "o")).swarm(values[cell, slot, donor])
        hollow = forest.is_untestable(unit_of[cell, slot])
        frame.lane((cell, donor), slot, arm).interval(
            forest.interval_of(row, measure.column), hollow=hollow
        )
        frame.note((cell, donor), slot, f"n = {row['n']}", bold=bool(row["pooled_excludes_zero"]))
    for slot in frame.axes:
        for cell, donor in grouped(rows, "cell", "donor"):
            if (cell, slot, donor) not in values:
                frame.blank((cell, donor), slot, "no pair kept")
        if not entries:
            frame.blank(_NOTHING, slot, "no interval excludes zero")
    lists = [values[row["cell"], row["slot"], row["donor"]] for row in data.to_pylist()]
    return Plot(
        frame.figure, data.append_column(measure.column, pa.array(lists, pa.list_(pa.float64())))
    )
