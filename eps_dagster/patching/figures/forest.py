"""The frame that the per-type figures share: a row per cell, a panel per slot, a lane per arm."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eps_dagster import plotting
from eps_dagster.patching.figures.marks import ARMS, F_AXIS, MAX_NAME_WIDTH
from eps_dagster.patching.samples import Row
from eps_dagster.patching.verdicts import Verdict
from eps_dagster.plotting import GREY, INK, RULE, SMALL_FONT_SIZE, WASH

_SLOT_NAMES = {"ce": "Context-end", "pe": "Prefix-end"}
_VERDICT_NAMES = {
    Verdict.POSITIVE: "positive",
    Verdict.NULL: "null",
    Verdict.UNTESTABLE: "untestable",
}
# In points.
_PANEL_WIDTH, _MIN_WIDTH, _AXES_TRIM, _FAMILY_HEIGHT, _ROW_PADDING = 235.0, 420.0, 54.0, 14.0, 6.0
_LANE_HEIGHT, _DENSE_LANE_HEIGHT, _MIN_ROW_HEIGHT = 8.0, 4.6, 20.0
_MAX_ROOMY_CELLS = 12


class Forest:
    """Draws the frame, each unit's n and its verdict. The y axis runs downwards, in points."""

    def __init__(
        self,
        units: Sequence[Row],
        arms: Sequence[str],
        f_values: Sequence[float],
        *,
        title: str,
        captions: Sequence[str | None],
    ) -> None:
        family_of: dict[str, str | None] = {}
        for unit in units:  # a cell can be outside its family at one slot, where it is degenerate
            family_of[unit["cell"]] = family_of.get(unit["cell"]) or unit["family"]
        self.is_dense = len(family_of) > _MAX_ROOMY_CELLS
        self.lane_height = _DENSE_LANE_HEIGHT if self.is_dense else _LANE_HEIGHT
        self._arms = list(arms)
        self._row_height = max(len(arms) * self.lane_height + _ROW_PADDING, _MIN_ROW_HEIGHT)
        self._rows, headings, height = _stack(family_of, self._row_height)

        names = {y: plotting.printable(cell, MAX_NAME_WIDTH) for cell, y in self._rows.items()}
        slots = sorted({unit["slot"] for unit in units}) or ["ce"]
        names_width = max(map(plotting.text_width, names.values()), default=0)
        self.figure = plotting.page(
            max(names_width + len(slots) * _PANEL_WIDTH, _MIN_WIDTH),
            height + _AXES_TRIM,
            title=title,
            legend=[ARMS[arm].points([], []) for arm in arms],
            captions=captions,
        )
        panels = self.figure.subplots(1, len(slots), squeeze=False)[0]
        self._panels: dict[str, Axes] = dict(zip(slots, panels, strict=True))

        low, high = min([0.0, *f_values]), max([1.0, *f_values])
        padding = 0.05 * (high - low)
        unit_of = {(unit["cell"], unit["slot"]): unit for unit in units}
        for slot, axes in self._panels.items():
            axes.set(xlim=(low - padding, high + padding), ylim=(height, 0), yticks=[])
            self._decorate(axes, slot)
            for cell, y in self._rows.items():
                _annotate(axes, y, unit_of.get((cell, slot)))

        panels[0].set_yticks([*names, *headings], [*names.values(), *headings.values()])
        for heading in panels[0].get_yticklabels()[len(names) :]:
            heading.set(color=GREY, weight="bold", size=SMALL_FONT_SIZE)

    def lane(self, cell: str, slot: str, arm: str) -> tuple[Axes, float]:
        """The panel, and the y in it, at which one arm of one unit is drawn."""
        offset = self._arms.index(arm) - (len(self._arms) - 1) / 2
        return self._panels[slot], self._rows[cell] + offset * self.lane_height

    def _decorate(self, axes: Axes, slot: str) -> None:
        axes.set(title=_SLOT_NAMES.get(slot, slot), xlabel=F_AXIS)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, steps=[1, 2, 5, 10]))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        for y in list(self._rows.values())[::2]:
            top, bottom = y - self._row_height / 2, y + self._row_height / 2
            axes.axhspan(top, bottom, color=WASH, linewidth=0, zorder=0)
        axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
        axes.axvline(1, color=RULE, linewidth=0.6, linestyle=(0, (3, 2)), zorder=1)


def _stack(
    family_of: dict[str, str | None], row_height: float
) -> tuple[dict[str, float], dict[float, str], float]:
    """The y of each cell's centre, the families' headings by y, and the height of them all."""
    families = sorted(dict.fromkeys(family_of.values()), key=lambda family: family is None)
    rows, headings, top = {}, {}, 0.0
    for family in families:
        if len(families) > 1:
            heading = "No family" if family is None else f"Family {family}"
            headings[top + 0.6 * _FAMILY_HEIGHT] = plotting.printable(heading, MAX_NAME_WIDTH)
            top += _FAMILY_HEIGHT
        for cell in (cell for cell in family_of if family_of[cell] == family):
            rows[cell] = top + row_height / 2
            top += row_height
    return rows, headings, max(top, row_height)


def _annotate(axes: Axes, y: float, unit: Row | None) -> None:
    """Write n and the verdict beside the row, and say so in the row if it is empty."""
    if unit is None or unit["n_post_exclusion"] == 0:
        axes.text(
            0.5,
            y,
            "not run" if unit is None else "no pair kept",
            transform=axes.get_yaxis_transform(),
            ha="center",
            va="center",
            size=SMALL_FONT_SIZE,
            style="italic",
            color=GREY,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1.5},
        )
    if unit is None:
        return
    is_positive = unit["causal_verdict"] == Verdict.POSITIVE
    counted = " carriers" if unit["sampling_unit"] == "carrier" else ""
    axes.annotate(
        f"{_VERDICT_NAMES[unit['causal_verdict']]}\nn = {unit['n_post_exclusion']}{counted}",
        (1, y),
        xycoords=axes.get_yaxis_transform(),
        xytext=(4, 0),
        textcoords="offset points",
        va="center",
        size=SMALL_FONT_SIZE - 0.5,
        linespacing=1.1,
        color=INK if is_positive else GREY,
        weight="bold" if is_positive else "normal",
    )
