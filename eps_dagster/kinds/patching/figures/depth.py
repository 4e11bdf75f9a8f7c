"""Depth as a fraction of the stack, which is what two models' layers have in common."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from eps_dagster.reporting.plotting import DASHED, RULE

DEPTH_AXIS = "Depth, as a fraction of the stack"


class Depth:
    def __init__(self, layer_types: Sequence[str]) -> None:
        self.step = 1 / len(layer_types)
        self.of_layer = np.arange(len(layer_types)) * self.step
        self._is_full = np.array([kind == "full_attention" for kind in layer_types])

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
        """Where every layer has full attention, marks would tell nothing."""
        axes.set_xlim(self.limits[0], 1)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        if self._is_full.any() and not self._is_full.all():
            whole_height = axes.get_xaxis_transform()
            lines = axes.vlines(self.of_layer[self._is_full], 0, 1, transform=whole_height)
            lines.set(color=colour, linewidth=0.5, linestyle=DASHED, zorder=1.5)
            lines.set_gapcolor("white")  # so that they show on a dark heat map too
