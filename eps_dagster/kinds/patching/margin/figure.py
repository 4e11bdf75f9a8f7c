"""The margin's shift against F, by unit and by pair."""

from collections.abc import Sequence

import pyarrow as pa
from matplotlib.lines import Line2D

from eps_dagster.reporting.plotting import BLUE, GREY, ORANGE, RULE, Plot, page
from eps_dagster.store import Row

_SLOTS = {"ce": (BLUE, "o", "context-end"), "pe": (ORANGE, "D", "prefix-end")}


def validation_figure(
    units: Sequence[Row], pairs: Sequence[Row], captions: Sequence[str], column: str
) -> Plot:
    """`column` names the F that the rows hold as `f`."""
    figure = page(
        560,
        240,
        title="The teacher-forced margin against behaviour",
        legend=[
            Line2D([], [], color=colour, marker=marker, markersize=4, linestyle="", label=label)
            for colour, marker, label in _SLOTS.values()
        ],
        captions=[
            "The shift is the patched margin less the unpatched one. A unit is drawn if both "
            "quantities vary among its pairs.",
            *captions,
        ],
    )
    panels = (("Units", units, 4.0, 0.9), ("Pairs", pairs, 2.0, 0.4))
    for axes, (title, rows, size, alpha) in zip(figure.subplots(1, 2), panels, strict=True):
        for slot, (colour, marker, _) in _SLOTS.items():
            x, y = ([r[name] for r in rows if r["slot"] == slot] for name in ("f", "shift"))
            axes.plot(x, y, color=colour, marker=marker, ms=size, mew=0, alpha=alpha, linestyle="")
        for rule in (axes.axvline(0), axes.axhline(0)):
            rule.set(color=RULE, linewidth=0.6, zorder=1)
        axes.set(
            title=f"{title} ({len(rows):,})",
            xlabel=column.capitalize(),
            ylabel="Shift, in nats a token",
        )
        if not rows:
            axes.text(0.5, 0.6, "None to show", transform=axes.transAxes, ha="center", color=GREY)
    data = pa.Table.from_pylist(units)
    return Plot(figure, data.rename_columns({"f": column}) if units else data)
