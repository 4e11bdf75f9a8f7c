"""Shares with their intervals: of stories affected, of finalists that held, of labels matched."""

import pyarrow as pa
from matplotlib.ticker import PercentFormatter

from eps_dagster.extend import Estimate, Row
from eps_dagster.extend.drawing import Entry, FigureData, Mark, Panel, Rows
from eps_dagster.kinds.invariance.rates import ALL
from eps_dagster.kinds.invariance.report import BOUNDARY, figure_notes, pooled
from eps_dagster.reporting.plotting import BLUE, GREY, VERMILION, Plot

DOT = Mark("", BLUE, "o", 5.2)


def _wilson(row: Row, name: str) -> Estimate:
    return Estimate(row["n_stories"], row[name], row["wilson_lo"], row["wilson_hi"])


def _level(stats: Row) -> str:
    return f"{100 * stats['settings']['stats']['confidence']:g}%"


def in_percent(rows: Rows, *panels: str) -> None:
    for panel in panels:
        rows.axes[panel].xaxis.set_major_formatter(PercentFormatter(1))


def sensitivity(data: FigureData) -> Plot:
    stats = data.stats()
    shown = [row | {"name": row["scope"]} for row in stats["rates"] if row["grouped_by"] == ALL]
    shown += [*pooled(stats, "family"), *pooled(stats, "source")]
    headings = {ALL: "By split", "family": "By family", "source": "By source"}
    shifts = [row[f"shift_{end}"] for row in shown for end in ("mean", "lo", "hi")]
    rows = Rows(
        [Entry(at, row["name"], headings[row["grouped_by"]]) for at, row in enumerate(shown)],
        {
            "rate": Panel(
                "Stories with a clean reversal", "share", (r["wilson_hi"] for r in shown), [0]
            ),
            "shift": Panel("Change in margin", "mean over valid pairs, in nats", shifts, [0]),
        },
        {},
        title="Wording sensitivity on held-out stories",
        captions=[
            f"{_level(stats)} intervals, in which near duplicates count together. "
            "A family or source counts only the stories that it could edit.",
            BOUNDARY,
            *figure_notes(data.stats()),
        ],
    )
    for at, row in enumerate(shown):
        if not row["n_stories"]:
            rows.blank(at, "rate", "no valid pair")
            continue
        rows.whole(at, "rate", DOT).interval(_wilson(row, "rate"))
        rows.note(at, "rate", f"{row['n_affected']}/{row['n_stories']}")
        shift = Estimate(row["n_pairs"], row["shift_mean"], row["shift_lo"], row["shift_hi"])
        rows.whole(at, "shift", DOT).interval(shift)
    in_percent(rows, "rate")
    return Plot(rows.figure, pa.Table.from_pylist(shown))


def evidence(data: FigureData) -> Plot:
    stats = data.stats()
    shown = [{"heading": f"Of {rung['out_of']}"} | rung for rung in stats["evidence"]]
    shown += [
        {"heading": "Finalists that still reverse", "name": check["name"]}
        | {"n": check["n_reversals"], "total": check["n_finalists"]}
        for check in stats["check_rates"]
    ]
    draws = stats["settings"]["draws"]
    rows = Rows(
        [Entry(at, row["name"], row["heading"]) for at, row in enumerate(shown)],
        {"share": Panel("", "share")},
        {},
        title="What survived",
        captions=[
            f"A finalist gets {draws['screen']} paired draws, and with a majority in each arm "
            f"{draws['confirm']} more. Strong needs {draws['strong_share']:.0%} of those in each.",
            *figure_notes(data.stats()),
        ],
        panel_width=300,
    )
    for at, row in enumerate(shown):
        if row["n"] is None:
            rows.blank(at, "share", "none to count")
            continue
        lane = rows.whole(at, "share", DOT)
        lane.axes.barh(lane.y, row["n"] / row["total"], 0.6 * lane.height, color=BLUE)
        rows.note(at, "share", f"{row['n']:,}/{row['total']:,}")
    in_percent(rows, "share")
    return Plot(rows.figure, pa.Table.from_pylist(shown))


def frames(data: FigureData) -> Plot:
    stats = data.stats()
    shown = stats["frames"]
    rows = Rows(
        [
            Entry(at, row["frame"] + (" (native)" if row["is_native"] else ""), row["scope"])
            for at, row in enumerate(shown)
        ],
        {
            "agreement": Panel("Agreement with the label", "share of stories"),
            "negative": Panel("Given the negative category", "share of stories"),
        },
        {},
        title="Unmodified stories, by label frame",
        captions=[
            f"With {_level(stats)} Wilson intervals. The grey tick is for always giving the "
            "commoner label. Frames are not pooled, since their negative categories differ.",
            *figure_notes(data.stats()),
        ],
    )
    for at, row in enumerate(shown):
        lane = rows.whole(at, "agreement", DOT)
        lane.axes.plot(row["majority_share"], lane.y, "|", color=GREY, markersize=8)
        lane.interval(_wilson(row, "agreement"))
        negative = Estimate(row["n_stories"], row["negative_share"])
        rows.whole(at, "negative", Mark("", VERMILION, "s")).interval(negative)
    in_percent(rows, "agreement", "negative")
    return Plot(rows.figure, pa.Table.from_pylist(shown))
