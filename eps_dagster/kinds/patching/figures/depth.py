"""Show depth as a fraction of the stack, which is what two models' layers have in common."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from eps_dagster.extend import Row
from eps_dagster.extend.drawing import GREY, FigureData, Mark
from eps_dagster.kinds.patching.layers import FULL_ATTENTION
from eps_dagster.reporting.plotting import DASHED, RULE

DEPTH_AXIS = "Depth, as a fraction of the stack"


class Depth:
    def __init__(self, layer_types: Sequence[str]) -> None:
        self.step = 1 / len(layer_types)
        self.of_layer = np.arange(len(layer_types)) * self.step
        self._is_full = np.array([kind == FULL_ATTENTION for kind in layer_types])

    @property
    def limits(self) -> tuple[float, float]:
        return -self.step / 2, 1 - self.step / 2

    @property
    def caption(self) -> str:
        if self._is_full.all():
            return f"All {len(self.of_layer)} layers have full attention."
        if not self._is_full.any():
            return f"None of the {len(self.of_layer)} layers has full attention."
        return f"Dashed verticals mark the full-attention layers, of {len(self.of_layer)} in all."

    def mark(self, axes: Axes, colour: str = RULE) -> None:
        """Set the depth axis, and mark the full-attention layers unless all layers are such."""
        axes.set_xlim(self.limits[0], 1)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        if self._is_full.any() and not self._is_full.all():
            whole_height = axes.get_xaxis_transform()
            lines = axes.vlines(self.of_layer[self._is_full], 0, 1, transform=whole_height)
            lines.set(color=colour, linewidth=0.5, linestyle=DASHED, zorder=1.5)
            lines.set_gapcolor("white")  # so that they show on a dark heat map too

    def frame(self, axes: Axes, chance: float) -> None:
        """Prepare a panel of curves, with a horizontal rule at `chance`."""
        axes.axhline(chance, color=GREY, linewidth=0.6, zorder=1)
        axes.set_xlabel(DEPTH_AXIS)
        self.mark(axes)

    def series(self, rows: Sequence[Row], column: str, **wanted: object) -> np.ndarray:
        """Return `column` of the rows that hold the wanted values, as [layers]. Gaps are NaN."""
        values = np.full(len(self.of_layer), np.nan)
        for row in rows:
            if row[column] is not None and wanted.items() <= row.items():
                values[row["layer"]] = row[column]
        return values

    def curve(
        self, axes: Axes, values: np.ndarray, mark: Mark, width: float = 1, scale: float = 0.8
    ) -> None:
        axes.plot(self.of_layer, values, color=mark.colour, linewidth=width)
        axes.add_line(mark.points(self.of_layer.tolist(), values.tolist(), scale=scale))


def depth_of(data: FigureData) -> Depth:
    return Depth(data.rows("model")[0]["layer_types"])
