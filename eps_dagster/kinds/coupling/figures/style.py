"""Each condition has one colour and one mark, in every figure."""

from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eps_dagster.reporting.plotting import BLUE, GREEN, GREY, INK, ORANGE, SKY, VERMILION, page

COLOURS = {
    "evil_wrong": ORANGE,
    "evil_correct": VERMILION,
    "good_wrong": SKY,
    "good_correct": BLUE,
    "default_correct": GREEN,
    "no_coupling": INK,
    "untrained": GREY,
}
WIDTH = 520.0


def marker(condition: str) -> str:
    return {"wrong": "X", "correct": "o"}.get(condition.partition("_")[2], "s")


def condition_page(
    height: float, title: str, conditions: Iterable[str], captions: Sequence[str | None]
) -> Figure:
    """Return an empty figure whose legend has one entry for each condition."""
    names = dict.fromkeys(conditions)
    keys = [Line2D([], [], color=COLOURS[n], marker=marker(n), ms=4, label=n) for n in names]
    return page(WIDTH, height, title=title, legend=keys, captions=captions, legend_columns=6)
