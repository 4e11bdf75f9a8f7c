"""Draw the figures of stage 2."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from eps_dagster.extend import Row
from eps_dagster.extend.drawing import (
    BLUE,
    GREY,
    INK,
    Entry,
    FigureData,
    Mark,
    Panel,
    Plot,
    Rows,
    page,
    printable,
)
from eps_dagster.kinds.patching.figures import heatmaps
from eps_dagster.kinds.patching.figures.depth import DEPTH_AXIS
from eps_dagster.kinds.patching.figures.forest import ends_of, interval_of
from eps_dagster.kinds.patching.figures.inputs import analysis_of
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.kinds.patching.layers import FULL_ATTENTION
from eps_dagster.kinds.patching.stage2.scope import EDITED_ARMS
from eps_dagster.reporting.marks import MAX_NAME_WIDTH
from eps_dagster.reporting.plotting import DASHED, RULE, SMALL_FONT_SIZE, text_width

EXPLORATORY = "Exploratory: these units were selected on F_act."
_MEASURES = {"steered_mean": "Steered", "effect_mean": "Steered minus shuffled"}
_CONTRAST = Mark("mean and interval", BLUE, "o", 5.2)
# In points.
_BOX_WIDTH, _BOX_HEIGHT, _LABEL_WIDTH = 33.0, 21.0, 70.0
_MAX_LABELLED_PAIRS = 54


def stage2_layers(data: FigureData) -> Plot:
    title, settings = "What one layer's edit reproduces, by depth and dose", analysis_of(data)
    if not (profile := data.table("profile")).num_rows:
        return heatmaps.nothing_to_show(data, title, profile, "no edit")
    edits = {(_unit(row), row["layer"], row["dose"]): row for row in profile.to_pylist()}
    units, edited, doses = (list(dict.fromkeys(part)) for part in zip(*edits, strict=True))
    ticks = {row["layer"]: _layer_label(row) for row in edits.values()}
    name, min_pairs = settings.measure.name, settings.min_pairs
    caption = (
        f"Mean {name} over the n pairs kept (carriers, in a two-value cell). * marks full "
        f"attention. A value in brackets is untestable: n is under {min_pairs}. Hatched: no pair "
        f"kept. Colour ends at ±1. {EXPLORATORY}"
    )
    figure = page(
        heatmaps.names_width(units) + len(_MEASURES) * max(len(edited) * _BOX_WIDTH, 200) + 40,
        len(doses) * (len(units) * _BOX_HEIGHT + 52) + 14,
        title=title,
        legend=[],
        captions=[caption, data.note],
    )
    panels = figure.subplots(len(doses), len(_MEASURES), squeeze=False)
    for axes, (dose, measure) in zip(panels.flat, product(doses, _MEASURES), strict=True):
        boxes = [[edits[unit, layer, dose] for layer in edited] for unit in units]
        values = np.array([[box[measure] for box in row] for row in boxes], np.float64)
        heatmaps.heatmap(axes, values, range(len(edited) + 1), centre=0, reach=1)
        for y, x in np.argwhere(np.isfinite(values)):
            _write_value(axes, x + 0.5, y + 0.5, values[y, x], boxes[y][x])
        axes.set_xticks(np.arange(len(edited)) + 0.5, [ticks[layer] for layer in edited])
        axes.tick_params(axis="x", length=0, labelsize=SMALL_FONT_SIZE)
        axes.set_title(f"{_MEASURES[measure]}, dose {dose:g}")
    for axes in panels[:, 0]:
        heatmaps.name_rows(axes, units)
    for axes in panels[-1]:
        axes.set_xlabel(f"{DEPTH_AXIS} (layer)")
    return Plot(figure, profile)


def stage2_pairs(data: FigureData) -> Plot:
    title, settings = "The pairs behind each unit's best edit", analysis_of(data)
    if not (best_pairs := data.table("best_pairs")).num_rows:
        return heatmaps.nothing_to_show(data, title, best_pairs, "no edit keeps a pair")
    rows = best_pairs.to_pylist()
    units = list(dict.fromkeys(map(_unit, rows)))
    tallest = max(text_width(_pair_label(row), SMALL_FONT_SIZE) for row in rows)
    name, min_pairs = settings.measure.name, settings.min_pairs
    caption = (
        "One point per pair kept, at the edit with the largest steered minus shuffled mean. Being "
        f"the largest, it overstates the effect. Untestable: n is under {min_pairs}. A unit that "
        f"keeps no pair is left out. {EXPLORATORY}"
    )
    figure = page(
        560,
        len(units) * (100 + tallest),
        title=title,
        legend=[ARM_MARKS[arm].points([], []) for arm in EDITED_ARMS],
        captions=[caption, data.note],
    )
    for axes, unit in zip(figure.subplots(len(units), squeeze=False).flat, units, strict=True):
        own = [row for row in rows if _unit(row) == unit]
        labels = {row["pair_id"]: _pair_label(row) for row in own}
        for arm, nudge in zip(EDITED_ARMS, (-0.15, 0.15), strict=True):  # equal values both show
            values = [row[settings.measure.column] for row in own if row["arm"] == arm]
            axes.add_line(ARM_MARKS[arm].points([x + nudge for x in range(len(labels))], values))
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.axhline(1, color=RULE, linewidth=0.6, linestyle=DASHED)
        axes.margins(y=0.1)
        axes.set(xlim=(-0.7, len(labels) - 0.3), xticks=[], ylabel=name)
        if len(labels) <= _MAX_LABELLED_PAIRS:
            axes.set_xticks(range(len(labels)), labels.values(), rotation=90, size=SMALL_FONT_SIZE)
        edit = f"layer {own[0]['layer']}, dose {own[0]['dose']:g}, {len(labels)} pairs"
        untestable = "" if own[0]["is_testable"] else " (untestable)"
        axes.set_title(f"{printable(unit, 2 * MAX_NAME_WIDTH)}: {edit}{untestable}")
    return Plot(figure, best_pairs)


def stage2_attention(data: FigureData) -> Plot:
    title, settings = "Edits at full against linear attention", analysis_of(data)
    if not (contrast := data.table("contrast")).num_rows:
        reason = "the edited layers do not include both kinds of attention"
        return heatmaps.nothing_to_show(data, title, contrast, reason)
    rows = contrast.to_pylist()
    units, doses = list(dict.fromkeys(map(_unit, rows))), sorted({row["dose"] for row in rows})
    couples = zip(rows[0]["full_layers"], rows[0]["linear_layers"], strict=True)
    name, min_pairs = settings.measure.name, settings.min_pairs
    caption = (
        f"Steered minus shuffled {name} at each full-attention layer, less the same at the nearest "
        f"edited linear layer ({', '.join(f'{one} with {other}' for one, other in couples)}), with "
        f"its interval. Hollow marks are untestable: n is under {min_pairs}. {EXPLORATORY}"
    )
    axis, values = f"Full minus linear, in {name}", ends_of(rows, "contrast")
    frame = Rows(
        [Entry(unit, unit) for unit in units],
        {f"{dose}": Panel(f"Dose {dose:g}", axis, values, (0,)) for dose in doses},
        {"contrast": _CONTRAST},
        title=title,
        captions=[caption, data.note],
    )
    for row in rows:
        unit, panel = _unit(row), f"{row['dose']}"
        found = interval_of(row, "contrast")
        frame.lane(unit, panel, "contrast").interval(found, hollow=not row["is_testable"])
        frame.note(unit, panel, f"n = {row['n']}")
        if not row["n"]:
            frame.blank(unit, panel, "no pair kept")
    return Plot(frame.figure, contrast)


def _write_value(axes: Axes, x: float, y: float, value: float, edit: Row) -> None:
    shown = f"{value:z.2f}" if edit["is_testable"] else f"({value:z.2f})"
    colour, text = "white" if abs(value) > 0.75 else INK, f"{shown}\nn = {edit['n']}"
    axes.text(x, y, text, ha="center", va="center", size=SMALL_FONT_SIZE - 0.5, color=colour)


def _unit(row: Row) -> str:
    return f"{row['cell']}, {row['slot']}"


def _layer_label(row: Row) -> str:
    return f"{row['depth']:.2f}{'*' * (row['layer_type'] == FULL_ATTENTION)}\n({row['layer']})"


def _pair_label(row: Row) -> str:
    return printable(f"{row['value_a']}→{row['value_b']} {row['carrier']}", _LABEL_WIDTH)
