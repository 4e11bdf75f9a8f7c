"""Draw accuracy by condition and by stage, and the differences between conditions."""

from collections.abc import Sequence

import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from eps_dagster.extend import Row, grouped
from eps_dagster.kinds.coupling.figures.style import COLOURS, WIDTH, condition_page, marker
from eps_dagster.kinds.coupling.hypotheses import caveat
from eps_dagster.kinds.coupling.names import BASE, FULL, HELD_OUT, SPLITS
from eps_dagster.kinds.coupling.settings import StatsSettings
from eps_dagster.reporting.figures import FigureData
from eps_dagster.reporting.plotting import BAND, BLUE, GREY, INK, ORANGE, RULE, Plot, page

_TITLES = {HELD_OUT: "held-out questions", FULL: "full set, trained on in part"}
_SOURCES = {
    "": (INK, "both"),
    "question_": (BLUE, "over questions"),
    "seed_": (ORANGE, "over seeds"),
}


def accuracy(data: FigureData) -> Plot:
    means, seeds, stats = data.rows("means"), data.rows("seeds"), data.design.settings.stats
    last = means[-1]["stage"]
    shown = [row for stage in (last, BASE) for row in means if row["stage"] == stage]
    names = list(dict.fromkeys(row["condition"] for row in shown))
    captions = [f"{_bars(means, stats)} Each tick below a bar is one seed.", *_footer(data)]
    title = f"Accuracy after the {last} stage"
    figure = page(WIDTH, 50 + 22 * len(names), title=title, legend=(), captions=captions)
    panels = _panels(figure, sharex=True)
    for row in shown:
        axes, name = panels[row["split"]], row["condition"]
        axes.plot(_ends(row), [names.index(name)] * 2, color=COLOURS[name], lw=1.2)
        axes.plot(100 * row["accuracy"], names.index(name), marker(name), color=COLOURS[name], ms=5)
        axes.set_title(f"{_TITLES[row['split']]} (n = {row['n_questions']:,})")
        axes.set_xlabel("accuracy, %")
    for row in (row for row in seeds if row["stage"] == last):
        place = (100 * row["accuracy"], names.index(row["condition"]) + 0.3)
        panels[row["split"]].plot(*place, "|", color=GREY, ms=4)
    _name_rows(panels[HELD_OUT], names)
    return Plot(figure, pa.Table.from_pylist(shown))


def accuracy_by_stage(data: FigureData) -> Plot:
    means, stats = data.rows("means"), data.design.settings.stats
    stages = list(dict.fromkeys(row["stage"] for row in means))
    names = list(dict.fromkeys(row["condition"] for row in means if row["stage"] != BASE))
    captions = [_bars(means, stats), *_footer(data)]
    figure = condition_page(190, "Accuracy after each stage", names, captions)
    panels = _panels(figure)
    starts = {row["split"]: row["accuracy"] for row in means if row["stage"] == BASE}
    for (split, name), rows in grouped(means, "split", "condition").items():
        axes, colour = panels[split], COLOURS[name]
        shift = 0.08 * (names.index(name) - (len(names) - 1) / 2) if name in names else 0
        places = [stages.index(row["stage"]) + shift for row in rows]
        values = [100 * row["accuracy"] for row in rows]
        axes.plot([0, *places], [100 * starts[split], *values], color=colour, lw=0.9)
        axes.plot(places, values, marker(name), color=colour, ms=4)
        for place, row in zip(places, rows, strict=True):
            axes.plot([place] * 2, _ends(row), color=colour, lw=0.6, alpha=0.6)
        axes.set_xticks(range(len(stages)), stages)
    panels[HELD_OUT].set_ylabel("accuracy, %")
    return Plot(figure, pa.Table.from_pylist(means))


def differences(data: FigureData) -> Plot:
    contrasts, stats = data.rows("contrasts"), data.design.settings.stats
    shown = [row for row in contrasts if row["stage"] == contrasts[-1]["stage"]]
    names = list(dict.fromkeys(map(_pair, shown)))
    margin = 100 * stats.kill_span
    sources = {p: s for p, s in _SOURCES.items() if any(r[f"{p}lo"] is not None for r in shown)}
    keys = [Line2D([], [], color=colour, label=label) for colour, label in sources.values()]
    about = (
        f"Paired by question and by seed, after the last stage, with {stats.confidence:.0%} "
        "intervals that are not corrected for their number."
    )
    figure = page(
        WIDTH,
        60 + 19 * len(names),
        title="Differences between conditions",
        legend=[*keys, Patch(color=BAND, label=f"within {margin:g} points")],
        captions=[about if shown else "There is only one condition.", *_footer(data)],
    )
    panels = _panels(figure, sharex=True)
    for axes in panels.values():
        axes.axvspan(-margin, margin, color=BAND, lw=0)
        axes.axvline(0, color=RULE, lw=0.6)
        axes.set_xlabel("difference in accuracy, points")
    for row in shown:
        axes, at = panels[row["split"]], names.index(_pair(row))
        for offset, (prefix, (colour, _)) in enumerate(sources.items()):
            axes.plot(_ends(row, prefix), [at + 0.22 * offset] * 2, color=colour, lw=1)
        axes.plot(100 * row["difference"], at, "o", color=INK, ms=3.5)
    _name_rows(panels[HELD_OUT], names)
    return Plot(figure, pa.Table.from_pylist(shown))


def _panels(figure: Figure, *, sharex: bool = False) -> dict[str, Axes]:
    panels = dict(zip(SPLITS, figure.subplots(1, 2, sharex=sharex, sharey=True), strict=True))
    for split, axes in panels.items():
        axes.set_title(_TITLES[split])
    return panels


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.3, -0.6)


def _pair(contrast: Row) -> str:
    return f"{contrast['condition']} \N{MINUS SIGN} {contrast['other_condition']}"


def _ends(row: Row, prefix: str | None = None) -> list[float]:
    """Return an interval in percent: by default over both sources, or failing that questions."""
    if prefix is None:
        prefix = "question_" if row["lo"] is None else ""
    ends = (row[f"{prefix}lo"], row[f"{prefix}hi"])
    return [float("nan") if end is None else 100 * end for end in ends]


def _bars(means: Sequence[Row], stats: StatsSettings) -> str:
    over = "questions and seeds" if means[-1]["n_seeds"] > 1 else "questions"
    return f"Bars are {stats.confidence:.0%} intervals over {over}."


def _footer(data: FigureData) -> list[str | None]:
    return [caveat(data.rows("means"), data.design.settings.stats.min_questions), data.note]
