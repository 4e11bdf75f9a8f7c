"""Draw the map's reads as curves over depth, pooled over cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from eps_dagster.extend import Row
from eps_dagster.extend.drawing import BLUE, INK, VERMILION, FigureData, Mark, Plot, page
from eps_dagster.kinds.patching.arms import NULL_ARMS, STEERED
from eps_dagster.kinds.patching.figures.depth import depth_of
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS
from eps_dagster.kinds.patching.mapshift.reading import SLOT
from eps_dagster.kinds.patching.mapshift.tables import (
    BIASED,
    FULL_SWAP,
    IDENTITY,
    MAP,
    TABLES,
    pool_cells,
)
from eps_dagster.kinds.patching.verdicts import Quadrant
from eps_dagster.reporting.panels import say_empty
from eps_dagster.reporting.plotting import BAND, PURPLE, SKY

USED_CELLS = "(stored and used)"

_PREDICTORS = {
    MAP: Mark("fitted map", BLUE, "o"),
    BIASED: Mark("identity + bias", SKY, "s"),
    IDENTITY: Mark("identity", VERMILION, "v", 5.2),
}
_SHIFTS = {
    (STEERED, MAP): _PREDICTORS[MAP],
    (STEERED, IDENTITY): Mark("context shift, no map", VERMILION, "v", 5.2),
    (STEERED, FULL_SWAP): Mark("full context swap", PURPLE, "^", 5.2),
    **{
        (a, MAP): Mark(ARM_MARKS[a].label, ARM_MARKS[a].colour, ARM_MARKS[a].shape)
        for a in NULL_ARMS
    },
}
_METRICS = ("cosine", "euclidean")
_WIDTH, _HEIGHT = 600.0, 210.0  # points


def rows_where(data: FigureData, name: str, **wanted: object) -> list[Row]:
    table = data.table(name)
    for column, value in wanted.items():
        table = table.filter(pc.field(column) == value)
    return table.to_pylist()


def skill_rows(data: FigureData, **wanted: object) -> list[Row]:
    """Return the retrieval at the figure's k, with `r2` beside it."""
    r2 = {(r["cell"], r["predictor"], r["layer"]): r for r in rows_where(data, "skill", **wanted)}
    retrieval = rows_where(data, "retrieval", k=data.job.settings["k"], **wanted)
    return [row | r2[row["cell"], row["predictor"], row["layer"]] for row in retrieval]


def skill(data: FigureData, title: str) -> Plot:
    fits, rows, depth = data.rows("folds"), skill_rows(data, cell=ALL_CELLS), depth_of(data)
    n_rows, k = np.mean([fit["n_rows"] for fit in fits]), rows[0]["k"]
    caption = (
        f"Each carrier is predicted by a map of {fits[0]['n_features']:,} features, fitted on "
        f"about {n_rows:,.0f} answers at the others. R² is logarithmic below -1. Retrieval is "
        f"among all {rows[0]['n_contexts']:,} contexts; the grey line is chance, "
        f"{rows[0]['chance']:.2g}. {depth.caption}"
    )
    legend = [mark.points([], []) for mark in _PREDICTORS.values()]
    figure = page(_WIDTH + 60, _HEIGHT, title=title, legend=legend, captions=[caption, data.note])
    fitted, *retrieved = figure.subplots(1, 3)
    for predictor, mark in _PREDICTORS.items():
        depth.curve(fitted, depth.series(rows, "r2", predictor=predictor), mark)
        for axes, metric in zip(retrieved, _METRICS, strict=True):
            hits = depth.series(rows, "hit_rate", predictor=predictor, metric=metric)
            depth.curve(axes, hits, mark)
    lowest = min([0, *(row["r2"] for row in rows if row["r2"] is not None)])
    fitted.set_yscale("symlog", linthresh=1, linscale=2)
    ticks = [1, 0.5, 0, -0.5, *(-(10**power) for power in range(12))]
    fitted.set_yticks(ticks, [f"{tick:g}".replace("-", "\N{MINUS SIGN}") for tick in ticks])
    fitted.set(title="Held-out R²", ylim=(1.2 * lowest - 0.05, 1))
    depth.frame(fitted, 0)
    for axes, metric in zip(retrieved, _METRICS, strict=True):
        axes.set(title=f"Own answer in the top {k}, {metric}", ylim=(-0.04, 1.03))
        depth.frame(axes, rows[0]["chance"])
    return Plot(figure, pa.Table.from_pylist(rows))


def choice(data: FigureData, title: str) -> Plot:
    rows, depth = rows_where(data, "choice", cell=ALL_CELLS), depth_of(data)
    level = data.job.settings["confidence"]
    shown = {name: mark for name, mark in _PREDICTORS.items() if _has(rows, "predictor", name)}
    caption = (
        f"The share of two trials for each of {rows[0]['n_pairs']:,} pairs in which a prediction "
        f"is nearer to its own answer than to the other side's, with {100 * level:g}% intervals "
        f"over (cell, carrier) clusters. The bias is learnt on the other cells. {depth.caption}"
    )
    null = Patch(color=BAND, label="the map's null")
    legend = [*(mark.points([], []) for mark in shown.values()), null]
    figure = page(_WIDTH, _HEIGHT, title=title, legend=legend, captions=[caption, data.note])
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), _METRICS, strict=True):
        own = [row for row in rows if row["metric"] == metric]
        ends = (depth.series(own, end, predictor=MAP) for end in ("null_lo", "null_hi"))
        axes.fill_between(depth.of_layer, *ends, color=BAND, linewidth=0, zorder=0)
        for predictor, mark in shown.items():
            lo, hi = (depth.series(own, end, predictor=predictor) for end in ("lo", "hi"))
            axes.vlines(depth.of_layer, lo, hi, color=mark.colour, linewidth=0.7)
            depth.curve(axes, depth.series(own, "accuracy", predictor=predictor), mark)
        axes.set_title(f"Accuracy, {metric}")
        depth.frame(axes, 0.5)
    return Plot(figure, pa.Table.from_pylist(rows, TABLES["choice"]))


def shift(data: FigureData, title: str) -> Plot:
    rows, depth, level = data.rows("shift"), depth_of(data), data.job.settings["confidence"]
    units = data.rows("units") if data.job.shards("stats", "units") else []
    wanted = (SLOT, Quadrant.STORED_AND_USED)
    used = {unit["cell"] for unit in units if (unit["slot"], unit["quadrant"]) == wanted}
    of_used = [row for row in rows if row["cell"] in used]
    rows += pool_cells(USED_CELLS, of_used, data.rows("shift_nulls"), level)
    shown = {key: mark for key, mark in _SHIFTS.items() if _has(rows, "arm", key[0])}
    points = [r for r in rows if (r["arm"], r["predictor"]) == (STEERED, MAP)]
    cells = [row["cell"] for row in points if row["cell"] not in (ALL_CELLS, USED_CELLS)]
    caption = (
        "The cosine between a predicted shift of the answer state, from A to B, and the shift that "
        "the steered patch at context-end realised; in a null arm, between the map's and the one "
        f"that its donor realised. Means over pairs, then cells. {depth.caption}"
    )
    legend = [
        *(mark.points([], []) for mark in shown.values()),
        Line2D([], [], color=SKY, marker=".", linestyle="none", label="fitted map, one cell"),
        Patch(color=BAND, label="another carrier's prediction"),
        Line2D([], [], color=INK, marker="_", linestyle="none", label="maps of permuted contexts"),
    ]
    figure = page(_WIDTH, _HEIGHT + 20, title=title, legend=legend, captions=[caption, data.note])
    scopes = {USED_CELLS: ("Stored and used", used), ALL_CELLS: ("All", set(cells))}
    for axes, scope in zip(figure.subplots(1, 2, sharey=True), scopes, strict=True):
        name, members = scopes[scope]
        axes.set_title(f"{name}: {len(members)} cell{'s' * (len(members) != 1)}")
        depth.frame(axes, 0)
        if not members:
            say_empty(axes, "no cell is stored and used at context-end")
        own = [row for row in points if row["cell"] in members and row["cosine"] is not None]
        x = depth.of_layer[[row["layer"] for row in own]]
        axes.plot(x, [row["cosine"] for row in own], ".", color=SKY, markersize=2, zorder=1.5)
        ends = (depth.series(points, f"deranged_{end}", cell=scope) for end in ("lo", "hi"))
        axes.fill_between(depth.of_layer, *ends, color=BAND, linewidth=0.8, zorder=1)
        refits = [depth.series(points, f"refit_{end}", cell=scope) for end in ("min", "max")]
        axes.plot(depth.of_layer, np.transpose(refits), "_", color=INK, markersize=7, zorder=4)
        for (arm, predictor), mark in shown.items():
            cosines = depth.series(rows, "cosine", cell=scope, arm=arm, predictor=predictor)
            depth.curve(axes, cosines, mark)
    figure.axes[0].set_ylabel("Cosine with the realised shift")
    drawn = [
        row
        for row in rows
        if (key := (row["arm"], row["predictor"])) in shown
        and (row["cell"] in scopes or key == (STEERED, MAP))
    ]
    return Plot(figure, pa.Table.from_pylist(drawn, TABLES["shift"]))


def _has(rows: Sequence[Row], column: str, value: str) -> bool:
    return any(row[column] == value for row in rows)
