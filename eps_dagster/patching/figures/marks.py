"""How arms and quadrants are drawn. Shape repeats colour, so that a grey print still reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.lines import Line2D

from eps_dagster.patching.verdicts import Quadrant
from eps_dagster.plotting import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION

F_AXIS = "F, the fraction of a full context swap"
SLOT_NAMES = {"ce": "Context-end", "pe": "Prefix-end"}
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


ARMS = {
    "steered": Mark("steered", BLUE, "o", 5.2),
    "shuffled": Mark("shuffled-donor null", ORANGE, "s"),
    "crosstype": Mark("cross-type null", GREEN, "D", 4.0),
    "first_token": Mark("first token only", PURPLE, "^", 5.4),
}

SLOTS = {"ce": Mark("context-end", BLUE, "o", 5.2), "pe": Mark("prefix-end", VERMILION, "s")}

QUADRANTS = {
    Quadrant.STORED_AND_USED: Mark("stored and used", VERMILION, "o", 6.2),
    Quadrant.STORED_BUT_UNUSABLE: Mark("stored but unusable", SKY, "s", 5.2),
    Quadrant.USED_BUT_NOT_DECODED: Mark("used but not decoded", GREEN, "^", 6.5),
    Quadrant.ABSENT: Mark("absent", INK, "X", 6.5),
    Quadrant.UNTESTABLE: Mark("untestable", GREY, "D", 4.2),
}
