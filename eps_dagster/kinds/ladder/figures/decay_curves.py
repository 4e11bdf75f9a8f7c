"""Draw a persona's score along the answer: raw, and as a fraction of the prompted score."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from eps_dagster.extend import Row, grouped
from eps_dagster.kinds.ladder.decay.contrast import COHERENT, EVERY, scope_of
from eps_dagster.kinds.ladder.decay.fragments import CEILING, FLOOR, SEGMENTS
from eps_dagster.kinds.ladder.figures import frame
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures.forest import ends_of
from eps_dagster.reporting.figures import FigureData
from eps_dagster.reporting.panels import Multiples, say_empty, subtitle
from eps_dagster.reporting.plotting import BLUE, DASHED, GREY, INK, VERMILION, Plot, printable

RAW = {STEERED: ("patched", BLUE), CEILING: ("prompted", VERMILION), FLOOR: ("plain", GREY)}
NORMALISED = {"f": ("patched", BLUE)}
_STYLES: dict[str, Any] = {COHERENT: "solid", EVERY: DASHED}
_WIDTH = 125.0  # of a panel, in points
_GAPS = " A gap is where the prompted and plain scores lie too close to divide by."

Series = Mapping[str, tuple[str, str]]  # a label and a colour, by column


def _means(series: Series, data: FigureData) -> Plot:
    """The exploratory scopes have panels of their own, and are not in the primary one."""
    shown = [row for row in data.rows("curves") if row["measure"] in series]
    groups = grouped(shown, "model", "scope")
    caption = "Means over carriers, with intervals. Only the primary panel pools rungs."
    names = [(scope, model) for model, scope in groups]
    panels = _panels(names, series, ends_of(shown, "value"), caption, data.note)
    for axes, rows in zip(panels.axes, groups.values(), strict=True):
        # Draw in reverse, so that the patched line is on top where two coincide.
        for (estimand, measure), own in reversed(grouped(rows, "estimand", "measure").items()):
            x = np.array(SEGMENTS) + (0.06 if estimand == EVERY else -0.06)
            mean, low, high = (_values(own, f"value_{part}") for part in ("mean", "lo", "hi"))
            _line(axes, x, mean, series[measure][1], estimand)
            axes.vlines(x, low, high, color=series[measure][1], linewidth=0.6)
        if not frame.present(rows, "value_mean"):
            say_empty(axes, frame.NOT_TESTED)
    return Plot(panels.figure, frame.plotted(shown))


def _carriers(series: Series, data: FigureData) -> Plot:
    means, note = data.rows("means"), data.note
    ordered = sorted(means, key=lambda row: (row["model"], row["slot"], row["direction"]))
    groups = grouped(ordered, "model", "direction", "slot", "carrier")
    names = [(f"{scope_of(rows[0])}, {key[3]}", key[0]) for key, rows in groups.items()]
    values = [row[column] for row in means for column in series]
    caption = "A panel for each install and carrier."
    panels = _panels(names or [("", "")], series, values, caption, note, height=48, columns=6)
    for axes, rows in zip(panels.axes, groups.values(), strict=False):
        for (estimand,), own in grouped(rows, "estimand").items():
            for column, (_, colour) in reversed(list(series.items())):
                _line(axes, np.array(SEGMENTS), _values(own, column), colour, estimand)
    if not groups:
        say_empty(panels.axes[0], frame.NOT_TESTED)
    return Plot(panels.figure, frame.plotted(ordered))


decay_raw, decay_raw_carriers = partial(_means, RAW), partial(_carriers, RAW)
decay_normalised = partial(_means, NORMALISED)
decay_normalised_carriers = partial(_carriers, NORMALISED)


def _panels(
    names: Sequence[tuple[str, str]],
    series: Series,
    values: Sequence[float | None],
    caption: str,
    note: str,
    height: float = 95,
    columns: int = 4,
) -> Multiples:
    """`names` are each panel's title and model. One model is named in the note alone."""
    is_raw, has_models = series is RAW, len({model for _, model in names}) > 1
    panels = Multiples(
        [title for title, _ in names],
        columns=columns,
        size=(_WIDTH, height),
        labels=("Quartile of the answer", "Persona score" if is_raw else "F"),
        title="The persona along the answer"
        + ("" if is_raw else ", as a fraction of the prompted"),
        legend=[
            *(Line2D([], [], color=colour, label=label) for label, colour in series.values()),
            Line2D([], [], color=INK, lw=0.8, ls=_STYLES[COHERENT], label="coherent answers"),
            Line2D([], [], color=INK, lw=0.8, ls=_STYLES[EVERY], label="all answers"),
        ],
        captions=[caption + ("" if is_raw else _GAPS), note],
        subtitle_lines=int(has_models),
    )
    for axes, (_, model) in zip(panels.axes, names, strict=True):
        axes.set(xlim=(0.7, 4.3), ylim=frame.limits(values, 0, 1))
        axes.set_xticks(SEGMENTS, [f"Q{segment}" for segment in SEGMENTS])
        if has_models:
            subtitle(axes, printable(model, _WIDTH))
        if not is_raw:
            frame.floor_and_ceiling(axes)
    return panels


def _values(rows: Sequence[Row], column: str) -> np.ndarray:
    return np.array([row[column] for row in rows], dtype=float)  # NaN breaks a line


def _line(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, estimand: str) -> None:
    face = colour if estimand == COHERENT else "white"
    axes.plot(
        x, y, color=colour, lw=0.9, ls=_STYLES[estimand], marker="o", ms=2.4, mfc=face, mew=0.6
    )
