"""A coupling study's pages show its verdicts, every question's answers and every loss curve."""

import json

from eps_dagster.dashboard.snapshot import Snapshot, inside
from eps_dagster.dashboard.visit import Context, Option, Visit
from eps_dagster.extend import WHOLE, KindPages, Page, Row, Section, grouped
from eps_dagster.inputs.questions import LETTERS
from eps_dagster.kinds.coupling import report
from eps_dagster.kinds.coupling.examples import taught_position
from eps_dagster.kinds.coupling.names import COUPLED, HELD_OUT, TRAIN, UNCOUPLED, WEIGHT_ASSETS

PAGE_QUESTIONS = 20
SPLITS = {HELD_OUT: "held out", TRAIN: "training side"}
ORDERS = {
    "spread": Option("most disputed first", "spread desc, gap desc, question_id"),
    "id": Option("by id", "question_id"),
}
_CONDITIONS = (*COUPLED, UNCOUPLED)
# How far apart the conditions are on a question, after one stage.
_LISTED = """
    with shares as (
        select question_id, avg(credit) as accuracy, avg(gold_probability) as gold
        from coupling_answers where stage = ? group by question_id, condition
    ), spreads as (
        select question_id, max(accuracy) - min(accuracy) as spread, max(gold) - min(gold) as gap
        from shares group by question_id
    )
    select * from coupling_questions left join spreads using (question_id) where split = ?
"""


def overview(snapshot: Snapshot) -> Context:
    if not (summary := snapshot.of("coupling_json").get(WHOLE)):
        return {}
    stats = json.loads(inside(snapshot.store, summary.files["stats.json"].path).read_bytes())
    hypotheses = [
        row | {"what": report.ESTIMATES[row["hypothesis"]], "size": report.points(row, "estimate")}
        for row in report.headline(stats)
    ]
    table, notes = report.accuracy_table(stats), list(report.notes(stats))
    return {"stats": stats, "hypotheses": hypotheses, "table": table, "notes": notes}


def methods(snapshot: Snapshot) -> Context:
    return {
        "split": snapshot.of("coupling_questions").get(WHOLE),
        "balance": snapshot.all_rows("coupling_balance"),
        "corpora": snapshot.of("coupling_corpus"),
        "stages": {stage: asset for stage, asset in WEIGHT_ASSETS.items() if snapshot.of(asset)},
    }


def questions(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need("coupling_questions", "coupling_answers", "coupling_baseline", "coupling_overlap")
    split, order = visit.choice("split", SPLITS, HELD_OUT), visit.choice("order", ORDERS, "spread")
    answered = snapshot.distinct("stage", "coupling_answers")
    stages = [stage for stage in WEIGHT_ASSETS if stage in answered]
    values = (stages[-1] if stages else "", split)
    listed, paging = visit.page_of(_LISTED, values, order=ORDERS[order].sql, size=PAGE_QUESTIONS)

    def about(view: str, by: str) -> dict[tuple[str, ...], list[Row]]:
        query = f"select * from {view} where list_contains(?::varchar[], question_id) order by {by}"
        return grouped(snapshot.rows(query, [row["question_id"] for row in listed]), "question_id")

    answers, before = about("coupling_answers", "seed"), about("coupling_baseline", "letter")
    near = about("coupling_overlap", "similarity desc nulls last, source")
    cards = []
    for question in listed:
        key = (question["question_id"],)
        cells = grouped(answers.get(key, ()), "condition", "stage")
        cards.append(
            question
            | {"cells": cells, "conditions": [c for c in _CONDITIONS if c in dict(list(cells))]}
            | {"wrong": taught_position(question, is_correct=False)}
            | {"before": before.get(key, []), "nearest": near.get(key, [{}])[0]}
        )
    choices = {"splits": SPLITS, "orders": ORDERS, "split": split, "order": order}
    return choices | {"cards": cards, "stages": stages, "paging": paging, "letters": LETTERS}


def training(visit: Visit) -> Context:
    stored = {stage: visit.snapshot.of(asset) for stage, asset in WEIGHT_ASSETS.items()}
    return {"stages": {stage: list(runs.values()) for stage, runs in stored.items() if runs}}


PAGES = KindPages(
    overview=Section(overview, "coupling/overview.html"),
    methods=Section(methods, "coupling/methods.html"),
    pages={
        "questions": Page(
            questions,
            "coupling/questions.html",
            in_menu=True,
            report_parameters={"split", "order", "page"},
        ),
        "training": Page(training, "coupling/training.html", in_menu=True, report_parameters=()),
    },
)
