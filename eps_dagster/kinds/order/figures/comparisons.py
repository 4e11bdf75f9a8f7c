"""Draw methods, regimes and positions, each as rows of intervals."""

from collections.abc import Mapping, Sequence

from eps_dagster.extend import Estimate, Row
from eps_dagster.extend.drawing import Entry, FigureData, Mark, Panel, Rows
from eps_dagster.kinds.order.methods import (
    CANONICAL,
    CYCLIC,
    MIRROR_CANVAS,
    MIRROR_TWO_PASS,
    NULL_PRIOR,
    PRIDE,
)
from eps_dagster.reporting.plotting import BLUE, GREEN, INK, ORANGE, PURPLE, Plot

MARKS = {
    CANONICAL: Mark("canonical order", INK, "o", 5.2),
    NULL_PRIOR: Mark("null prior", ORANGE, "s"),
    PRIDE: Mark("PriDe", GREEN, "D", 4.0),
    CYCLIC: Mark("cyclic ensemble", BLUE, "^", 5.4),
    MIRROR_CANVAS: Mark("mirror, one canvas", PURPLE, "v", 5.4),
    MIRROR_TWO_PASS: Mark("mirror, two passes", PURPLE, "v", 5.4),
}
MAX_REGIMES = 60
_MEASURES = {  # a title and an axis
    "accuracy": ("Accuracy", "share right"),
    "brier": ("Brier score", "lower is better"),
    "soft_tvd": ("Soft labels", "TVD from them"),
    "flip_rate": ("Flip rate", "share of items"),
    "latency_ms": ("Latency", "ms for one item"),
    "entropy": ("Entropy", "normalised"),
    "cyclic_jsd": ("Cyclic JSD", "nats"),
    "mirror_tvd": ("Mirror TVD", "forward to reversed"),
}


def methods(data: FigureData) -> Plot:
    table = data.table("methods")
    rows = table.to_pylist()
    panels = _panels(rows, ("accuracy", "brier", "soft_tvd", "flip_rate", "latency_ms"))
    panels["accuracy"] = panels["accuracy"]._replace(rules=(0.0, rows[0]["chance"]))
    caption = (
        f"{rows[0]['n_items']:,} items, with intervals. The dashed line is guessing. A merged "
        "answer has no flip rate. On the right are the forward passes for an item."
    )
    frame = Rows(
        [Entry(row["method"], MARKS[row["method"]].label) for row in rows],
        panels,
        {},
        title="Five ways to read an answer",
        captions=[caption, data.note],
        panel_width=125,
        min_row_height=18,
    )
    for row in rows:
        frame.note(row["method"], list(panels)[-1], f"{row['passes']:.3g}")
        for name in panels:
            frame.whole(row["method"], name, MARKS[row["method"]]).interval(_estimate(row, name))
    return Plot(frame.figure, table)


def regimes(data: FigureData) -> Plot:
    table = data.table("regimes")
    rows = table.to_pylist()
    sizes = {row["regime"]: row["n_items"] for row in rows}
    shown = sorted(sizes, key=lambda regime: -sizes[regime])[:MAX_REGIMES]
    rows = [row for row in rows if row["regime"] in shown]
    cut = f"Only the {MAX_REGIMES} largest regimes are drawn." if len(sizes) > len(shown) else None
    panels = _panels(rows, ("accuracy", "entropy", "flip_rate", "cyclic_jsd", "mirror_tvd"))
    frame = Rows(
        [Entry(regime, f"{regime} ({sizes[regime]:,})") for regime in sizes if regime in shown],
        panels,
        _lanes(rows),
        title="Order sensitivity by regime",
        captions=["Means with intervals. The number of items is in brackets.", cut, data.note],
        panel_width=125,
    )
    for row in rows:
        for name in panels:
            frame.lane(row["regime"], name, row["method"]).interval(_estimate(row, name))
    return Plot(frame.figure, table)


def positions(data: FigureData) -> Plot:
    table, title = data.table("positions"), "Accuracy by the right answer's position"
    caption = "Every item is shifted so that its right answer is at each position in turn."
    axis = "accuracy, with its interval"
    frame = _by_position(table.to_pylist(), "accuracy", axis, title, [caption, data.note])
    return Plot(frame.figure, table)


def priors(data: FigureData) -> Plot:
    table, title = data.table("priors"), "The model's preference for each position"
    caption = (
        "The null prior is the smoothed answer to a prompt without content. PriDe's comes from all "
        "the shifts of a few items. The short lines mark an even share."
    )
    rows = table.to_pylist()
    frame = _by_position(rows, "prior", "prior probability", title, [caption, data.note])
    for count, position in {(row["n_options"], row["position"]) for row in rows}:
        frame.whole((count, position), "", MARKS[CANONICAL]).swarm([], 1 / count)
    return Plot(frame.figure, table)


def _by_position(rows: list[Row], measure: str, axis: str, title: str, captions: list[str]) -> Rows:
    places = sorted({(row["n_options"], row["position"]) for row in rows})
    entries = [Entry((k, at), f"position {at + 1}", f"{k} options") for k, at in places]
    frame = Rows(entries, {"": Panel("", axis)}, _lanes(rows), title=title, captions=captions)
    for row in rows:
        lane = frame.lane((row["n_options"], row["position"]), "", row["method"])
        lane.interval(_estimate(row, measure))
    return frame


def _estimate(row: Row, name: str) -> Estimate:
    """Read a measure's three columns back. The count is not stored, and not drawn."""
    return Estimate(0, row[name], row[f"{name}_lo"], row[f"{name}_hi"])


def _lanes(rows: Sequence[Row]) -> Mapping[str, Mark]:
    present = {row["method"] for row in rows}
    return {method: mark for method, mark in MARKS.items() if method in present}


def _panels(rows: Sequence[Row], names: Sequence[str]) -> dict[str, Panel]:
    """Return a panel for each measure that any row has."""
    values = {n: [row[n + end] for row in rows for end in ("", "_lo", "_hi")] for n in names}
    present = (name for name in names if any(value is not None for value in values[name]))
    return {name: Panel(*_MEASURES[name], values[name], rules=(0.0,)) for name in present}
