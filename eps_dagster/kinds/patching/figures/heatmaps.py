"""Draw a heat map over layers, or the page that says why there is nothing to show."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap, Normalize
from numpy.typing import ArrayLike, NDArray

from eps_dagster.extend.drawing import BLUE, VERMILION, FigureData, Plot, page, printable
from eps_dagster.reporting.marks import MAX_NAME_WIDTH
from eps_dagster.reporting.panels import say_empty
from eps_dagster.reporting.plotting import RULE, text_width

_DIVERGING = LinearSegmentedColormap.from_list("diverging", [VERMILION, "white", BLUE], N=65)


def nothing_to_show(data: FigureData, title: str, table: pa.Table, fallback: str) -> Plot:
    """Give the reason that the input `why_none` holds, or else `fallback`."""
    reason = next((row["reason"] for row in data.rows("why_none")), fallback)
    figure = page(460, 24, title=title, legend=[], captions=[data.note])
    axes = figure.subplots()
    axes.set_axis_off()
    say_empty(axes, f"Nothing to show: {reason}.")
    return Plot(figure, table.schema.empty_table())


def heatmap(
    axes: Axes, values: NDArray[np.float64], edges: ArrayLike, centre: float, reach: float
) -> QuadMesh:
    """Paint `values` [rows, columns] from the top down, white at `centre`. Row i spans i to i + 1.
    A NaN is hatched, since white would read as no effect."""
    axes.patch.set(hatch="//////", edgecolor=RULE, hatch_linewidth=0.5)
    scale = Normalize(centre - reach, centre + reach)
    mesh = axes.pcolormesh(edges, np.arange(len(values) + 1), values, cmap=_DIVERGING, norm=scale)
    axes.set(ylim=(len(values), 0), yticks=[])
    axes.spines[:].set_visible(True)
    return mesh


def names_width(names: Sequence[str]) -> float:
    return max(text_width(printable(name, MAX_NAME_WIDTH)) for name in names)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(np.arange(len(names)) + 0.5, [printable(n, MAX_NAME_WIDTH) for n in names])
    axes.tick_params(axis="y", length=0)
