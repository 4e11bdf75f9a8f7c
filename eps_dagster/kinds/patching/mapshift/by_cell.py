"""The companion of each pooled curve: the same read for every cell and layer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import schema
from eps_dagster.kinds.patching.figures.depth import DEPTH_AXIS, Depth
from eps_dagster.kinds.patching.mapshift.curves import by_layer
from eps_dagster.kinds.patching.samples import Row
from eps_dagster.kinds.patching.stage2.drawing import heatmap, name_rows, names_width
from eps_dagster.reporting.plotting import INK, Plot, page

_PLOTTED = schema("panel cell", layer=pa.int64(), value=pa.float64())
_PANEL_WIDTH, _ROW_HEIGHT, _TRIM, _BAR_HEIGHT = 200.0, 10.5, 86.0, 7.0  # points


class Panel(NamedTuple):
    title: str
    column: str
    wanted: Row  # the values that pick its rows
    centre: float = 0.0  # where it is white. The colours end at 1, and as far on the other side.


def by_cell(
    rows: Sequence[Row],
    cells: Sequence[str],
    panels: Sequence[Panel],
    depth: Depth,
    title: str,
    captions: Sequence[str | None],
) -> Plot:
    rows_of = defaultdict(list)
    for row in rows:
        rows_of[row["cell"]].append(row)
    height = max(len(cells) * _ROW_HEIGHT, 40)
    key = f"Hatched: no value. {depth.caption}"
    width = names_width(cells) + len(panels) * _PANEL_WIDTH
    figure = page(width, height + _TRIM, title=title, legend=[], captions=[key, *captions])
    grid = figure.subplots(2, len(panels), height_ratios=[height, _BAR_HEIGHT], squeeze=False)
    edges, drawn = np.linspace(*depth.limits, len(depth.of_layer) + 1), []
    for (axes, bar), panel in zip(grid.T, panels, strict=True):
        values = np.array(
            [by_layer(depth, rows_of[c], panel.column, **panel.wanted) for c in cells]
        )
        mesh = heatmap(axes, values, edges, panel.centre, 1 - panel.centre)
        ticks = np.linspace(2 * panel.centre - 1, 1, 5)
        figure.colorbar(mesh, cax=bar, orientation="horizontal", ticks=ticks)
        if panel.column == "hit_rate":
            bar.set_xlim(0, 1)
        axes.set(title=panel.title, xlabel=DEPTH_AXIS)
        depth.mark(axes, INK)
        drawn += [
            {"panel": panel.title, "cell": cells[y], "layer": x, "value": values[y, x]}
            for y, x in np.argwhere(np.isfinite(values)).tolist()
        ]
    name_rows(grid[0, 0], cells)
    return Plot(figure, pa.Table.from_pylist(drawn, _PLOTTED))
