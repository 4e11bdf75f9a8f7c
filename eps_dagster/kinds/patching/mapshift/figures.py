"""Draw the figures of `mapshift`: each pooled curve, and the same read for every cell and layer."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import grouped, schema
from eps_dagster.extend import Row
from eps_dagster.extend.drawing import INK, FigureData, Plot, page
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures import heatmaps
from eps_dagster.kinds.patching.figures.depth import DEPTH_AXIS, depth_of
from eps_dagster.kinds.patching.figures.forest import cells_in
from eps_dagster.kinds.patching.mapshift.curves import choice, rows_where, shift, skill, skill_rows
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS
from eps_dagster.kinds.patching.mapshift.tables import BIASED, FULL_SWAP, IDENTITY, MAP

_PLOTTED = schema("panel cell", layer=pa.int64(), value=pa.float64())
_PANEL_WIDTH, _ROW_HEIGHT, _TRIM, _BAR_HEIGHT = 200.0, 10.5, 86.0, 7.0  # points


class _Panel(NamedTuple):
    title: str
    column: str
    predictor: str
    centre: float = 0.0  # where it is white. The colours end at 1, and as far on the other side.


def draw(data: FigureData) -> Plot:
    title, table, plot = _FIGURES[data.name]
    needed = {"arm": STEERED} if table == "shift" else {}
    if rows_where(data, table, layer=0, **needed):
        return plot(data, title)
    reason = "no answer was patched at context-end"
    return heatmaps.nothing_to_show(data, title, data.table(table), reason)


def _skill_by_cell(data: FigureData, title: str) -> Plot:
    panels = [
        _Panel("R², fitted map", "r2", MAP),
        _Panel("R², identity + bias", "r2", BIASED),
        _Panel(f"Top {data.job.settings['k']}, fitted map", "hit_rate", MAP),
    ]
    rows = [row for row in skill_rows(data) if row["metric"] == "cosine"]
    caption = "R² is against predicting the mean answer; its colours end at -1. Top k is by cosine."
    return _by_cell(data, rows, panels, title, caption)


def _choice_by_cell(data: FigureData, title: str) -> Plot:
    names = {MAP: "Fitted map", BIASED: "Identity + bias", IDENTITY: "Identity"}
    panels = [_Panel(name, "accuracy", key, 0.5) for key, name in names.items()]
    rows = rows_where(data, "choice", metric="cosine")
    return _by_cell(data, rows, panels, title, "Accuracy by cosine. White is chance.")


def _shift_by_cell(data: FigureData, title: str) -> Plot:
    names = {MAP: "Fitted map", IDENTITY: "Context shift, no map", FULL_SWAP: "Full swap"}
    panels = [_Panel(name, "cosine", key) for key, name in names.items()]
    caption = "Mean cosine with the shift that the steered patch realised."
    return _by_cell(data, rows_where(data, "shift", arm=STEERED), panels, title, caption)


def _by_cell(
    data: FigureData, rows: Sequence[Row], panels: Sequence[_Panel], title: str, caption: str
) -> Plot:
    cells = cells_in(row for row in rows if row["cell"] != ALL_CELLS)
    rows_of, depth = grouped(rows, "cell", "predictor"), depth_of(data)
    height = max(len(cells) * _ROW_HEIGHT, 40)
    width = heatmaps.names_width(cells) + len(panels) * _PANEL_WIDTH
    captions = [f"Hatched: no value. {depth.caption}", caption, data.note]
    figure = page(width, height + _TRIM, title=title, legend=[], captions=captions)
    grid = figure.subplots(2, len(panels), height_ratios=[height, _BAR_HEIGHT], squeeze=False)
    edges, drawn = np.linspace(*depth.limits, len(depth.of_layer) + 1), []
    for (axes, bar), panel in zip(grid.T, panels, strict=True):
        by_cell = (rows_of.get((cell, panel.predictor), []) for cell in cells)
        values = np.array([depth.series(own, panel.column) for own in by_cell])
        mesh = heatmaps.heatmap(axes, values, edges, panel.centre, 1 - panel.centre)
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
    heatmaps.name_rows(grid[0, 0], cells)
    return Plot(figure, pa.Table.from_pylist(drawn, _PLOTTED))


# Each one's title, the table without whose rows it is empty, and how it is drawn.
_FIGURES: Mapping[str, tuple[str, str, Callable[[FigureData, str], Plot]]] = {
    "map_skill": ("How well the context state predicts the answer state", "skill", skill),
    "map_skill_cells": ("The map's skill in each cell", "skill", _skill_by_cell),
    "map_2afc": ("Whether a prediction tells a pair's two answers apart", "choice", choice),
    "map_2afc_cells": ("The forced choice in each cell", "choice", _choice_by_cell),
    "map_shift": ("Whether the map predicts where a patch moves the answer", "shift", shift),
    "map_shift_cells": ("Predicted against realised shift in each cell", "shift", _shift_by_cell),
}
