"""A mark says how a series is drawn. Shape repeats colour, so that a grey print still reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.lines import Line2D

MAX_NAME_WIDTH = 150.0  # points


@dataclass(frozen=True)
class Mark:
    label: str
    colour: str
    shape: str
    size: float = 4.5

    def points(
        self, x: Sequence[float], y: Sequence[float], *, hollow: bool = False, scale: float = 1.0
    ) -> Line2D:
        return Line2D(
            x,
            y,
            label=self.label,
            linestyle="none",
            marker=self.shape,
            markersize=self.size * scale,
            markerfacecolor="white" if hollow else self.colour,
            markeredgecolor=self.colour if hollow else "white",
            markeredgewidth=(0.8 if hollow else 0.3) * scale,
            zorder=3,
        )
