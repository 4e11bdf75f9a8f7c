"""Draw each held-out variant's margin against its original's."""

import pyarrow as pa

from eps_dagster.extend import grouped
from eps_dagster.extend.drawing import FigureData, Mark
from eps_dagster.kinds.invariance.report import figure_notes, pooled
from eps_dagster.reporting.panels import Multiples, say_empty, subtitle
from eps_dagster.reporting.plotting import DASHED, GREY, RULE, SKY, VERMILION, Plot

_MARKS = {
    False: Mark("other valid pairs", SKY, "o", 3.2),
    True: Mark("clean reversal", VERMILION, "D", 3.6),
}
_ARMS = ("original_margin", "variant_margin")


def margins(data: FigureData) -> Plot:
    stats, pairs = data.stats(), data.rows("pairs")
    columns = ("variant_id", "source", *_ARMS, "is_reversal")
    shown = [{name: pair[name] for name in columns} for pair in pairs if pair["is_valid"]]
    reach = 1.08 * max((abs(pair[arm]) for pair in shown for arm in _ARMS), default=0) or 1.0
    sources, groups = pooled(stats, "source"), grouped(shown, "source", "is_reversal")
    panels = Multiples(
        [source["name"] for source in sources],
        columns=3,
        size=(140, 130),
        labels=("margin of the original, in nats", "margin of the variant"),
        title="Paired margins on held-out stories",
        legend=[mark.points([], []) for mark in _MARKS.values()],
        captions=["A margin is log P(labelled code) less log P(other code).", *figure_notes(stats)],
    )
    for axes, source in zip(panels.axes, sources, strict=True):
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
        axes.locator_params(nbins=5)
        axes.axline((0, 0), slope=1, color=RULE, linestyle=DASHED, linewidth=0.6)
        for rule in (axes.axhline, axes.axvline):
            rule(0, color=GREY, linewidth=0.5)
        if not source["n_pairs"]:
            say_empty(axes, "no valid pair")
            continue
        subtitle(axes, f"{source['n_reversals']:,} of {source['n_pairs']:,} pairs reverse")
        for reverses, mark in _MARKS.items():
            x, y = ([p[arm] for p in groups.get((source["name"], reverses), ())] for arm in _ARMS)
            axes.add_line(mark.points(x, y))
    return Plot(panels.figure, pa.Table.from_pylist(shown))
