"""One colour and mark for each condition, in every figure."""

from collections.abc import Iterable

from matplotlib.lines import Line2D

from eps_dagster.reporting.plotting import BLUE, GREEN, GREY, INK, ORANGE, SKY, VERMILION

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


def legend(conditions: Iterable[str]) -> list[Line2D]:
    names = dict.fromkeys(conditions)
    return [Line2D([], [], color=COLOURS[n], marker=marker(n), ms=4, label=n) for n in names]
