"""Split a null arm by its donors, to show whether some of them carry an effect of their own."""

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend.drawing import Entry, FigureData, Mark, Plot, Rows
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.inputs import analysis_of, kept_effects, rows_in_order
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.kinds.patching.secondary.diagnostics import DONOR_COLUMNS
from eps_dagster.reporting.plotting import RULE

_SPLIT = {"shuffled": "value", "crosstype": "type"}
_NOTHING = "none"


def by_donor(data: FigureData) -> Plot:
    """Draw the cells where the arm's interval excludes zero at some slot. The shuffled arm's figure
    has the ordinal cells in any case."""
    arm, measure = data.name.removesuffix("_by_donor"), analysis_of(data).measure
    always = data.design.settings.secondary.ordinal_cells if arm == "shuffled" else ()
    units = rows_in_order(data, "units")
    breakouts = data.table("null_breakouts").filter(pc.field("arm") == arm)
    nonzero = {row["cell"] for row in breakouts.to_pylist() if row["pooled_excludes_zero"]}
    cells = forest.cells_in(units)
    shown = [cell for cell in cells if cell in nonzero or cell in always]
    plotted = breakouts.filter(pc.field("cell").isin(pa.array(shown, pa.string())))
    rows = sorted(plotted.to_pylist(), key=lambda row: (cells.index(row["cell"]), row["donor"]))
    pairs = kept_effects(data).filter(pc.field("arm") == arm).to_pylist()
    values = {
        key: [pair[measure.column] for pair in members]
        for key, members in grouped(pairs, "cell", "slot", DONOR_COLUMNS[arm]).items()
        if key[0] in shown
    }
    entries = [Entry(key, f"from {key[1]}", key[0]) for key in grouped(rows, "cell", "donor")]
    caption = (
        f"Under each cell are its donors' {_SPLIT[arm]}s. Means with intervals, over the "
        f"kept pairs in grey. {len(nonzero)} of {len(cells)} cells have a pooled interval that "
        f"excludes zero at some slot, where n is bold. {forest.UNTESTABLE_KEY} The table "
        "null_breakouts has every cell."
    )
    spanned = [value for each in values.values() for value in each]
    frame = Rows(
        entries or [Entry(_NOTHING, "")],
        forest.slot_panels(units, measure.axis, spanned),
        {arm: ARM_MARKS[arm]},
        title=f"The {ARM_MARKS[arm].label}, by donor {_SPLIT[arm]}",
        captions=[caption, data.note],
    )
    unit_of = forest.by_unit(units)
    for row in rows:
        cell, slot, donor = row["cell"], row["slot"], row["donor"]
        frame.whole((cell, donor), slot, Mark("", RULE, "o")).swarm(values[cell, slot, donor])
        hollow = forest.is_untestable(unit_of[cell, slot])
        found = forest.interval_of(row, measure.column)
        frame.lane((cell, donor), slot, arm).interval(found, hollow=hollow)
        frame.note((cell, donor), slot, f"n = {row['n']}", bold=bool(row["pooled_excludes_zero"]))
    for slot in frame.axes:
        for cell, donor in grouped(rows, "cell", "donor"):
            if (cell, slot, donor) not in values:
                frame.blank((cell, donor), slot, "no pair kept")
        if not entries:
            frame.blank(_NOTHING, slot, "no interval excludes zero")
    lists = [values[row["cell"], row["slot"], row["donor"]] for row in plotted.to_pylist()]
    effects = pa.array(lists, pa.list_(pa.float64()))
    return Plot(frame.figure, plotted.append_column(measure.column, effects))
