"""Most figures share this frame: labelled rows, panels side by side, and lanes in each row."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eps_dagster.reporting import plotting
from eps_dagster.reporting.marks import MAX_NAME_WIDTH, Mark
from eps_dagster.reporting.plotting import DASHED, GREY, INK, RULE, SMALL_FONT_SIZE, WASH
from eps_dagster.stats import Estimate

# In points.
_MIN_WIDTH, _AXES_TRIM, _HEADING_HEIGHT, _ROW_PADDING = 420.0, 54.0, 14.0, 6.0
_LANE_HEIGHT, _DENSE_LANE_HEIGHT = 8.0, 4.6
_MAX_ROOMY_ROWS = 12
# Multiples of it fill a lane evenly, where random jitter would clump and need a seed.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Entry(NamedTuple):
    key: Hashable
    label: str
    heading: str | None = None  # shown above each run of entries that share it


class Panel(NamedTuple):
    """The axis spans the values and the rules. A rule at 0 is solid, and the others dashed."""

    title: str
    axis: str
    values: Iterable[float | None] = ()
    rules: Sequence[float] = (0.0, 1.0)


class Lane(NamedTuple):
    axes: Axes
    y: float
    height: float
    mark: Mark

    def interval(self, found: Estimate, *, hollow: bool = False) -> None:
        """A missing mean leaves the lane empty."""
        if found.lo is not None and found.hi is not None:
            width = 0.5 if hollow else 1.2
            self.axes.plot([found.lo, found.hi], [self.y] * 2, color=self.mark.colour, lw=width)
        if found.mean is not None:
            scale = 0.85 if self.height < _LANE_HEIGHT else 1.0
            self.axes.add_line(self.mark.points([found.mean], [self.y], hollow=hollow, scale=scale))

    def swarm(
        self, values: Sequence[float], mean: float | None = None, *, hollow: bool = False
    ) -> None:
        jitter = (0.5 + _GOLDEN_RATIO * np.arange(len(values))) % 1 - 0.5
        heights = (self.y + 0.6 * self.height * jitter).tolist()
        scale = 0.5 if self.height < _LANE_HEIGHT else 0.65
        self.axes.add_line(self.mark.points(values, heights, hollow=hollow, scale=scale))
        if mean is not None:
            ends = [self.y - 0.4 * self.height, self.y + 0.4 * self.height]
            self.axes.plot([mean] * 2, ends, color=INK, lw=0.9, zorder=4)


class Rows:
    """The y axis runs downwards, in points. The lanes' marks are the legend."""

    def __init__(
        self,
        entries: Sequence[Entry],
        panels: Mapping[str, Panel],
        lanes: Mapping[str, Mark],
        *,
        title: str,
        captions: Sequence[str | None],
        panel_width: float = 235.0,
        min_row_height: float = 12.0,
    ) -> None:
        self._lanes = lanes
        self._lane_height = _DENSE_LANE_HEIGHT if len(entries) > _MAX_ROOMY_ROWS else _LANE_HEIGHT
        self.row_height = max(len(lanes) * self._lane_height + _ROW_PADDING, min_row_height)
        self._rows, headings, self.height = _stack(entries, self.row_height)
        names = {self._rows[e.key]: plotting.printable(e.label, MAX_NAME_WIDTH) for e in entries}
        names_width = max(
            map(plotting.text_width, [*names.values(), *headings.values()]), default=0
        )
        self.figure = plotting.page(
            max(names_width + len(panels) * panel_width, _MIN_WIDTH),
            self.height + _AXES_TRIM,
            title=title,
            legend=[mark.points([], []) for mark in lanes.values()],
            captions=captions,
        )
        all_axes = self.figure.subplots(1, len(panels), squeeze=False)[0]
        self.axes: dict[str, Axes] = dict(zip(panels, all_axes, strict=True))
        for name, panel in panels.items():
            self._decorate(self.axes[name], panel, num_ticks=max(int(panel_width // 39), 3))
        all_axes[0].set_yticks([*names, *headings], [*names.values(), *headings.values()])
        for heading in all_axes[0].get_yticklabels()[len(names) :]:
            heading.set(color=GREY, weight="bold", size=SMALL_FONT_SIZE)

    def lane(self, key: Hashable, panel: str, lane: str) -> Lane:
        offset = list(self._lanes).index(lane) - (len(self._lanes) - 1) / 2
        y = self._rows[key] + offset * self._lane_height
        height = self._lane_height if len(self._lanes) > 1 else self.row_height
        return Lane(self.axes[panel], y, height, self._lanes[lane])

    def whole(self, key: Hashable, panel: str, mark: Mark) -> Lane:
        """Return the row as a single lane, for a mark that is not in the legend."""
        return Lane(self.axes[panel], self._rows[key], self.row_height, mark)

    def note(self, key: Hashable, panel: str, text: str, *, bold: bool = False) -> None:
        """Write beside the row."""
        axes = self.axes[panel]
        axes.annotate(
            text,
            (1, self._rows[key]),
            xycoords=axes.get_yaxis_transform(),
            xytext=(4, 0),
            textcoords="offset points",
            va="center",
            size=SMALL_FONT_SIZE - 0.5,
            linespacing=1.1,
            color=INK if bold else GREY,
            weight="bold" if bold else "normal",
        )

    def blank(self, key: Hashable, panel: str, reason: str) -> None:
        """Say in the row why it is empty."""
        axes = self.axes[panel]
        style = {"transform": axes.get_yaxis_transform(), **plotting.EMPTY_NOTE}
        axes.text(0.5, self._rows[key], reason, in_layout=False, **style)

    def _decorate(self, axes: Axes, panel: Panel, num_ticks: int) -> None:
        spanned = [value for value in (*panel.values, *panel.rules) if value is not None]
        low, high = min(spanned, default=0.0), max(spanned, default=1.0)
        padding = 0.05 * (high - low) or 0.5
        axes.set(xlim=(low - padding, high + padding), ylim=(self.height, 0), yticks=[])
        axes.set(title=panel.title, xlabel=panel.axis)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=num_ticks, steps=[1, 2, 5, 10]))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        for y in list(self._rows.values())[::2]:
            top, bottom = y - self.row_height / 2, y + self.row_height / 2
            axes.axhspan(top, bottom, color=WASH, linewidth=0, zorder=0)
        for x in panel.rules:
            style = {"color": RULE, "linestyle": DASHED} if x else {"color": GREY}
            axes.axvline(x, linewidth=0.6, zorder=1).set(**style)


def _stack(
    entries: Sequence[Entry], row_height: float
) -> tuple[dict[Hashable, float], dict[float, str], float]:
    """Return the y of each row's centre, the headings by y, and the height of them all."""
    rows, headings, top, current = {}, {}, 0.0, None
    for key, _, heading in entries:
        if heading is not None and heading != current:
            headings[top + 0.6 * _HEADING_HEIGHT] = plotting.printable(heading, MAX_NAME_WIDTH)
            top += _HEADING_HEIGHT
        rows[key], current = top + row_height / 2, heading
        top += row_height
    return rows, headings, max(top, row_height)
