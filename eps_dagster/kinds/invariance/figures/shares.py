"""Draw shares as rows: stories affected, finalists that held, labels matched, search weights."""

from collections.abc import Sequence

import pyarrow as pa
from matplotlib.ticker import PercentFormatter

from eps_dagster.extend import Estimate, Row, grouped
from eps_dagster.extend.drawing import (
    BLUE,
    GREY,
    VERMILION,
    Entry,
    FigureData,
    Mark,
    Panel,
    Plot,
    Rows,
)
from eps_dagster.kinds.invariance.rates import ALL
from eps_dagster.kinds.invariance.report import BOUNDARY, figure_notes, pooled

_DOT, _EARLIER = Mark("", BLUE, "o", 5.2), Mark("", GREY, "o", 3.0)


def _wilson(row: Row, name: str) -> Estimate:
    return Estimate(row["n_stories"], row[name], row["wilson_lo"], row["wilson_hi"])


def _level(stats: Row) -> str:
    return f"{100 * stats['settings']['stats']['confidence']:g}%"


def _plot(rows: Rows, shown: list[Row], *percent_panels: str) -> Plot:
    for panel in percent_panels:
        rows.axes[panel].xaxis.set_major_formatter(PercentFormatter(1))
    return Plot(rows.figure, pa.Table.from_pylist(shown))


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
            *figure_notes(stats),
        ],
    )
    for at, row in enumerate(shown):
        if not row["n_stories"]:
            rows.blank(at, "rate", "no valid pair")
            continue
        rows.whole(at, "rate", _DOT).interval(_wilson(row, "rate"))
        rows.note(at, "rate", f"{row['n_affected']}/{row['n_stories']}")
        shift = Estimate(row["n_pairs"], row["shift_mean"], row["shift_lo"], row["shift_hi"])
        rows.whole(at, "shift", _DOT).interval(shift)
    return _plot(rows, shown, "rate")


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
            *figure_notes(stats),
        ],
        panel_width=300,
    )
    for at, row in enumerate(shown):
        if row["n"] is None:
            rows.blank(at, "share", "none to count")
            continue
        lane = rows.whole(at, "share", _DOT)
        lane.axes.barh(lane.y, row["n"] / row["total"], 0.6 * lane.height, color=BLUE)
        rows.note(at, "share", f"{row['n']:,}/{row['total']:,}")
    return _plot(rows, shown, "share")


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
            *figure_notes(stats),
        ],
    )
    for at, row in enumerate(shown):
        lane = rows.whole(at, "agreement", _DOT)
        lane.axes.plot(row["majority_share"], lane.y, "|", color=GREY, markersize=8)
        lane.interval(_wilson(row, "agreement"))
        negative = Estimate(row["n_stories"], row["negative_share"])
        rows.whole(at, "negative", Mark("", VERMILION, "s")).interval(negative)
    return _plot(rows, shown, "agreement", "negative")


def rounds(data: FigureData) -> Plot:
    stats, rounds, policy = data.stats(), data.rows("rounds"), data.rows("policy")
    steps, used = grouped(rounds, "operation"), [row for row in policy if row["quota"]]
    shown = [
        _totals(f"round {n}", "By round", own) for (n,), own in grouped(rounds, "round").items()
    ]
    shown += [
        _totals(row["operation"], "By operation", steps[row["operation"],])
        | {"weight": row["weight"]}
        for row in used
    ]
    rows = Rows(
        [Entry(row["name"], row["name"], row["heading"]) for row in shown],
        {
            "rate": Panel("Pairs that reverse", "share", (row["rate"] for row in shown), [0]),
            "weight": Panel("Weight", "share", (row["weight"] for row in (*rounds, *used)), [0]),
        },
        {},
        title="The adaptive rounds, on train stories",
        captions=[
            "Grey: the weight in each round. Blue: the frozen one, in the policy "
            f"{stats['policy_hash'][:12]}. These rates steered the search, and confirm nothing.",
            *figure_notes(stats),
        ],
    )
    for row in shown:
        name = row["name"]
        rows.whole(name, "rate", _DOT).interval(Estimate(row["n_pairs"], row["rate"]))
        rows.note(name, "rate", f"{row['n_reversals']:,}/{row['n_pairs']:,}")
        for step in steps.get((name,), ()):
            rows.whole(name, "weight", _EARLIER).interval(Estimate(1, step["weight"]))
        rows.whole(name, "weight", _DOT).interval(Estimate(1, row["weight"]))
    return _plot(rows, shown, "rate", "weight")


def _totals(name: str, heading: str, rows: Sequence[Row]) -> Row:
    reversals, pairs = (sum(row[column] for row in rows) for column in ("n_reversals", "n_pairs"))
    counts = {"n_reversals": reversals, "n_pairs": pairs}
    rate = reversals / pairs if pairs else None
    return {"heading": heading, "name": name, **counts, "rate": rate, "weight": None}
