"""A ladder's figures share these marks and helpers."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
from matplotlib.axes import Axes

from eps_dagster.extend.drawing import Entry, Mark
from eps_dagster.kinds.ladder.design import CROSS_TYPE, SAME_VALUE
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.reporting.plotting import DASHED, GREY, ORANGE, RULE, printable
from eps_dagster.store import Row

F_AXIS = "F_target, the fraction of a full swap"
NOT_TESTED = "not tested"
MARKS = {
    STEERED: ARM_MARKS["steered"],
    SAME_VALUE: Mark("same-value null", ORANGE, "s"),
    CROSS_TYPE: ARM_MARKS["crosstype"],
}


def by_direction(units: Iterable[Row]) -> list[Entry]:
    entries = (Entry(u["direction"], u["rung"], u["kind"].capitalize()) for u in units)
    return list(dict.fromkeys(entries))


def by_name(names: Iterable[str]) -> list[Entry]:
    return [Entry(name, name) for name in dict.fromkeys(names)]


def present(rows: Iterable[Row], column: str) -> list[float]:
    return [row[column] for row in rows if row[column] is not None]


def limits(values: Iterable[float | None], *always: float) -> tuple[float, float]:
    spanned = [*always, *(value for value in values if value is not None)]
    low, high = min(spanned), max(spanned)
    padding = 0.07 * (high - low) or 0.5
    return low - padding, high + padding


def floor_and_ceiling(axes: Axes) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    axes.axhline(1, color=RULE, linewidth=0.6, linestyle=DASHED, zorder=1)


def carrier_axis(axes: Axes, carriers: Sequence[str], f_values: Iterable[float | None]) -> None:
    """Put the carriers at 0, 1, 2 and so on, against F."""
    floor_and_ceiling(axes)
    axes.set(xlim=(-0.6, max(len(carriers), 1) - 0.4), ylim=limits(f_values, 0, 1))
    axes.set_xticks(range(len(carriers)), [printable(name, 28) for name in carriers], rotation=90)


def plotted(*groups: Sequence[Row]) -> pa.Table:
    """Combine rows with different columns into one table."""
    rows = [row for group in groups for row in group]
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names})
