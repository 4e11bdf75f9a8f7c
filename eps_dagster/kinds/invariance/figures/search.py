"""How the weights moved over the adaptive rounds, and what moved them."""

from collections.abc import Sequence

import pyarrow as pa

from eps_dagster.extend import Estimate, Row, grouped
from eps_dagster.extend.drawing import BLUE, GREY, Entry, FigureData, Mark, Panel, Plot, Rows
from eps_dagster.kinds.invariance.figures.shares import in_percent
from eps_dagster.kinds.invariance.report import figure_notes

_FROZEN, _EARLIER = Mark("", BLUE, "o", 5.2), Mark("", GREY, "o", 3.0)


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
            *figure_notes(data.stats()),
        ],
    )
    for row in shown:
        name = row["name"]
        rows.whole(name, "rate", _FROZEN).interval(Estimate(row["n_pairs"], row["rate"]))
        rows.note(name, "rate", f"{row['n_reversals']:,}/{row['n_pairs']:,}")
        for step in steps.get((name,), ()):
            rows.whole(name, "weight", _EARLIER).interval(Estimate(1, step["weight"]))
        rows.whole(name, "weight", _FROZEN).interval(Estimate(1, row["weight"]))
    in_percent(rows, "rate", "weight")
    return Plot(rows.figure, pa.Table.from_pylist(shown))


def _totals(name: str, heading: str, rows: Sequence[Row]) -> Row:
    reversals, pairs = (sum(row[column] for row in rows) for column in ("n_reversals", "n_pairs"))
    counts = {"n_reversals": reversals, "n_pairs": pairs}
    rate = reversals / pairs if pairs else None
    return {"heading": heading, "name": name, **counts, "rate": rate, "weight": None}
