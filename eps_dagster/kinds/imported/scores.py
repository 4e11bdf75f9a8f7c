"""Join a run's judge scores to its answers, and find the rubrics of each pair."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

from eps_dagster.extend import InputError, Row, escape
from eps_dagster.inference.scoring import ROLLOUT_COLUMNS
from eps_dagster.judge.settings import AnthropicSettings
from eps_dagster.kinds.imported.answers import Rollout, Rollouts, Shards
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.catalogue import Catalogue
from eps_dagster.kinds.imported.layout import SCORES, Run
from eps_dagster.kinds.imported.records import (
    AnchorScore,
    EditScore,
    GridScore,
    PatchedScore,
    Score,
    by_key,
)

JUDGE = AnthropicSettings(model="claude-sonnet-4-5-20250929")  # as reported; no row names it
SCORE_ASSETS = {"anchors": "anchor_scores", "grid": "judge_scores", "stage2": "stage2_scores"}
COHERENCE = "coherence"
ITEM_DIGITS = 12

Scores = dict[str, list[tuple[Hashable, Score]]]  # by stage, each with the key of its answer


def add_scores(
    out: Converted, run: Run, shards: Shards, rollouts: Rollouts, catalogue: Catalogue
) -> None:
    grid = run.lines(SCORES["grid"], GridScore)
    keyed = by_answer(run, grid)
    edits = by_key(run.lines(SCORES["stage2"], EditScore), "item_id")
    items = dict(_edit_items(shards))
    keyed["stage2"] = [(items.get(key[-ITEM_DIGITS:]), row) for key, row in edits.items()]
    _add_rubrics(out, [*grid, *edits.values()], catalogue)
    join_scores(out, keyed, rollouts, partial(_kind, catalogue=catalogue))


def by_answer(run: Run, grid: Iterable[PatchedScore]) -> Scores:
    plain = by_key(run.lines(SCORES["anchors"], AnchorScore), "context_id", "draw", "rubric_id")
    patched = by_key(grid, "pair_id", "slot", "arm", "draw", "rubric_id")
    return {
        "anchors": [(key[:-1], row) for key, row in plain.items()],
        "grid": [(key[:-1], row) for key, row in patched.items()],
    }


def join_scores(
    out: Converted, scores: Scores, rollouts: Rollouts, kind_in: Callable[[str], str]
) -> None:
    """Add each answer's scores. `kind_in` gives the kind of a cell's rubrics. An answer with no row
    still counts as drawn, so it gets a coherence row without a score."""
    for stage in (stage for stage in scores if scores[stage]):
        given: dict[Hashable, dict[str, Score | None]] = defaultdict(lambda: {COHERENCE: None})
        for key, row in scores[stage]:
            given[key][row.rubric_id] = row
        for key, rollout in sorted(rollouts[stage].items(), key=lambda kv: kv[1].row["rollout_id"]):
            names = {column: rollout.row.get(column) for column in ROLLOUT_COLUMNS}
            for rubric, score in sorted(given[key].items()):
                kind = COHERENCE if rubric == COHERENCE else kind_in(rollout.row["cell"])
                asked = {"rubric_id": rubric, "rubric_kind": kind, "judge": JUDGE.name}
                found = names | asked | _outcome(score, rollout)
                source = (score or rollout).source_file
                out.add(SCORE_ASSETS[stage], rollout.partition, "scores", found, source)
    orphans = [row for stage in scores for key, row in scores[stage] if key not in rollouts[stage]]
    if orphans:
        out.warnings.append(
            f"{len(orphans):,} scores have no answer among the shards, and were left out. The "
            f"first is at {orphans[0].source_place}."
        )


def _outcome(row: Score | None, rollout: Rollout) -> Row:
    if row and row.score is not None:
        return {"score": row.score}
    if not rollout.row["text"].strip():
        return {"missing_reason": "empty"}
    is_lost = row and row.transport_lost_residual
    return {"missing_reason": "result_lost" if is_lost else "not_in_source"}


def _kind(cell: str, catalogue: Catalogue) -> str:
    options = catalogue.cells[cell]
    return catalogue.cells.get(options.contexts_from or cell, options).rubric or "value"


def _add_rubrics(out: Converted, scores: Iterable[GridScore], catalogue: Catalogue) -> None:
    """Only the rows of patched answers say which rubric is a pair's A and which its B."""
    sides: dict[str, dict[str, GridScore]] = {}
    for row in (row for row in scores if row.rubric_id != COHERENCE):
        if row.side is None:
            raise InputError(f"{row.source_place}: `side`: a behaviour score needs `a` or `b`.")
        first = sides.setdefault(row.pair_id, {}).setdefault(row.side, row)
        if first.rubric_id != row.rubric_id:
            raise InputError(
                f"{row.source_place}: side {row.side} of {row.pair_id} has another rubric at "
                f"{first.source_place}. Remove the stale file."
            )
    rubrics = set()
    for key, pair in catalogue.pairs.items():
        if rows := sides.get(key):
            ids = {f"rubric_{side}": row.rubric_id for side, row in rows.items()}
            sources = (row.source_file for row in rows.values())
            out.add("bank", escape(pair.cell), "pair_rubrics", {"pair_id": pair.id} | ids, *sources)
            rubrics |= {(pair.cell, rubric) for rubric in ids.values()}
    for cell, rubric in sorted(rubrics):
        named = {"cell": cell, "rubric_id": rubric, "kind": _kind(cell, catalogue)}
        out.add("bank", escape(cell), "rubrics", named)


def _edit_items(shards: Shards) -> Iterator[tuple[str, Hashable]]:
    """A score of stage 2 has no layer or dose, except within the hash that ends its item's id."""
    for key, row in shards.stage2.items():
        answer = f"{row.block_key}|{row.pair_id}|{row.draw}"
        for item in (f"c|{answer}", f"s|{answer}|a", f"s|{answer}|b"):
            yield hashlib.sha1(item.encode()).hexdigest()[:ITEM_DIGITS], key
