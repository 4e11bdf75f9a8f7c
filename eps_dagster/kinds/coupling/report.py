"""Put a coupling study's results in a table and in words, for the terminal and the pages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eps_dagster.extend import Report, Row
from eps_dagster.kinds.coupling.hypotheses import SUPPORTED
from eps_dagster.kinds.coupling.names import BASE, FULL, HELD_OUT
from eps_dagster.reporting.text import MISSING

LOW_LABEL_MASS = 0.01
ESTIMATES = {"H1": "smallest step", "H2": "difference", "H3": "difference", "kill": "span"}


def points(row: Row, name: str) -> str:
    """Format it in percent. One seed has no interval over both, so it gets the questions' alone."""
    if row.get(name) is None:
        return MISSING
    prefix = "question_" if row["lo"] is None else ""
    ends = [row.get(f"{prefix}{end}") for end in ("lo", "hi")]
    interval = ", ".join(f"{100 * end:z.1f}" for end in ends if end is not None)
    return f"{100 * row[name]:z.1f}" + (f" [{interval}]" if interval else "")


def headline(stats: Mapping[str, Any]) -> list[Row]:
    place = (stats["last_stage"], HELD_OUT)
    return [row for row in stats["hypotheses"] if (row["stage"], row["split"]) == place]


def accuracy_table(stats: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Tabulate held-out accuracy by condition and stage, then the last stage's on the full set."""
    means = {(row["condition"], row["stage"], row["split"]): row for row in stats["means"]}
    stages = dict.fromkeys(stage for _, stage, _ in means if stage != BASE)
    columns = {f"after {stage}": (stage, HELD_OUT) for stage in stages}
    columns["full set"] = (stats["last_stage"], FULL)
    return ["condition", *columns], [
        [name, *(points(means.get((name, *place), {}), "accuracy") for place in columns.values())]
        for name in stats["settings"]["conditions"]
    ]


def notes(stats: Mapping[str, Any]) -> Iterator[str]:
    held_out, full = (row for row in stats["means"] if row["stage"] == BASE)
    over = "questions and seeds" if len(stats["settings"]["seeds"]) > 1 else "questions"
    yield (
        f"Accuracy in percent on {held_out['n_questions']:,} held-out questions, with "
        f"{stats['settings']['stats']['confidence']:.0%} intervals over {over}. The full set has "
        f"{full['n_questions']:,}, and includes those trained on. Untrained, the model has "
        f"{points(held_out, 'accuracy')} and {points(full, 'accuracy')}."
    )
    if any((row["hypothesis"], row["verdict"]) == ("kill", SUPPORTED) for row in headline(stats)):
        yield "The kill criterion is met: without the confounds, coupling leaves accuracy flat."
    faint = [row for row in stats["means"] if row["label_mass"] < LOW_LABEL_MASS]
    if stages := ", ".join(dict.fromkeys(row["stage"] for row in faint)):
        yield (
            f"The letters hold under {LOW_LABEL_MASS:.0%} of the next token's probability at: "
            f"{stages}. `evaluation.prefill` reads them where the model would write one."
        )


def coupling_report(stats: Mapping[str, Any]) -> Report:
    last = [stats["caveat"]] if stats["caveat"] else []
    return Report(*accuracy_table(stats), [*notes(stats), *_verdicts(headline(stats)), *last])


def _verdicts(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        line = f"{row['hypothesis']}, {row['claim']}: {row['verdict']}"
        line += f" ({row['reason']})." if row["reason"] else "."
        if row["estimate"] is not None:
            holds = "holds" if row["holds_by_point_estimate"] else "does not hold"
            what, size = ESTIMATES[row["hypothesis"]], points(row, "estimate")
            line += f" The {what} is {size} points; by the estimate alone it {holds}."
        yield line
