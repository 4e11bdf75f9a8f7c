"""Draw what the uncertainty signals catch, and what entropy misses."""

from collections.abc import Sequence

import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from eps_dagster.extend import Row, grouped
from eps_dagster.extend.drawing import BLUE, INK, FigureData, Mark, Plot, page
from eps_dagster.kinds.order.methods import CANONICAL
from eps_dagster.reporting.panels import say_empty
from eps_dagster.reporting.plotting import DASHED, GREEN, ORANGE, PURPLE, RULE, VERMILION

_SIGNALS = {
    "entropy": ("one-pass entropy", INK, "solid"),
    "mirror_entropy": ("merged mirror entropy", GREEN, (0, (5, 1.5))),
    "mirror_jsd": ("mirror JSD", PURPLE, "solid"),
    "mirror_tvd": ("mirror TVD", ORANGE, (0, (1, 1))),
    "cyclic_jsd": ("cyclic JSD", BLUE, (0, (4, 1, 1, 1))),
}
_RULES = {
    "entropy": Mark("entropy rule", INK, "o", 9),
    "mirror_jsd": Mark("mirror JSD rule", PURPLE, "s", 6),
    "mirror_tvd": Mark("mirror TVD rule", ORANGE, "^", 5),
}


def escalation(data: FigureData) -> Plot:
    curves, rules = data.table("curves"), data.table("escalation")
    lines = [Line2D([], [], label=name, color=c, ls=style) for name, c, style in _SIGNALS.values()]
    caption = (
        "Each curve lowers one signal's threshold, and the marks are the rules at theirs. The "
        "diagonal is escalating at random, and the band is the interval of one-pass entropy. A "
        "mirror signal is judged on the errors of the mirror's own answer."
    )
    legend = [*lines, *(mark.points([], [], scale=0.8) for mark in _RULES.values())]
    title = "Errors caught against items escalated"
    figure = page(500, 240, title=title, legend=legend, captions=[caption, data.note])
    points = grouped(curves.to_pylist(), "target", "signal")
    titles = {"errors": "Errors", "flips": "Order flips"}
    for axes, (target, heading) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.set(title=heading, xlabel="share of items escalated", xlim=(-0.03, 1.03))
        axes.set(ylabel=f"share of {target} caught", ylim=(-0.03, 1.03))
        axes.plot([0, 1], [0, 1], color=RULE, lw=0.6, ls=DASHED)
        if points[target, "entropy"][0]["caught"] is None:
            say_empty(axes, f"the canonical answers have no {target}")
        for signal in _SIGNALS:
            _curve(axes, signal, points[target, signal])
        for row in rules.to_pylist():
            if row["rule"] in _RULES and row[f"{target}_caught"] is not None:
                mark = _RULES[row["rule"]]
                axes.add_line(mark.points([row["escalated"]], [row[f"{target}_caught"]]))
    return Plot(figure, curves)


def _curve(axes: Axes, signal: str, points: Sequence[Row]) -> None:
    if points[0]["caught"] is None:
        return
    x, y = ([0, *(point[name] for point in points)] for name in ("escalated", "caught"))
    _, colour, style = _SIGNALS[signal]
    axes.plot(x, y, color=colour, ls=style, lw=1.1)
    if signal == "entropy":
        low, high = ([point[name] for point in points] for name in ("caught_lo", "caught_hi"))
        axes.fill_between(x[1:], low, high, color=colour, alpha=0.08, lw=0)


def blind_spot(data: FigureData) -> Plot:
    predictions, bar = data.table("predictions"), data.job.settings["bar"]
    shown = ["item_id", "regime", "entropy", "cyclic_jsd", "flipped"]
    table = predictions.filter(pc.field("method") == CANONICAL).select(shown)
    rows = table.to_pylist()
    marks = {False: Mark("stable", BLUE, "o"), True: Mark("flips under a shift", VERMILION, "^", 5)}
    unseen = sum(row["flipped"] and row["entropy"] < bar for row in rows)
    caption = (
        f"One point for each item. Left of the dashed line the entropy rule lets an item pass: "
        f"{unseen:,} of the {sum(row['flipped'] for row in rows):,} that flip lie there."
    )
    legend = [mark.points([], []) for mark in marks.values()]
    title = "Confidence in one order against sensitivity to order"
    figure = page(420, 240, title=title, legend=legend, captions=[caption, data.note])
    axes = figure.subplots()
    for flipped, mark in marks.items():
        own = [row for row in rows if row["flipped"] == flipped]
        x, y = ([row[name] for row in own] for name in ("entropy", "cyclic_jsd"))
        axes.add_line(mark.points(x, y, scale=1 if len(rows) < 300 else 0.6))
    axes.axvline(bar, color=RULE, lw=0.8, ls=DASHED)
    top = max(row["cyclic_jsd"] for row in rows) or 1
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.04 * top, 1.05 * top))
    axes.set(xlabel="normalised entropy in the canonical order", ylabel="cyclic JSD, in nats")
    return Plot(figure, table)
