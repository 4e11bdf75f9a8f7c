"""Convert a published ladder."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from eps_dagster.core.kind import Imported
from eps_dagster.extend import InputError, Row, escape
from eps_dagster.kinds.imported.archive import Converted, Schemas
from eps_dagster.kinds.imported.importer import import_run
from eps_dagster.kinds.imported.layout import Run, locate
from eps_dagster.kinds.imported_ladder.answers import add_answers
from eps_dagster.kinds.imported_ladder.derived import (
    EFFECT_TABLES,
    SEGMENT_TABLES,
    add_effects,
    add_gate,
    add_segments,
)
from eps_dagster.kinds.imported_ladder.records import RungAnchors, ladder_pair, textless_context
from eps_dagster.kinds.ladder.design import KINDS, LADDER, SAME_VALUE
from eps_dagster.kinds.ladder.settings import PLAIN
from eps_dagster.kinds.patching.arms import SLOTS
from eps_dagster.kinds.patching.bank.rendered import pair_columns


def is_ladder(run: Run) -> bool:
    """A patching run that has a ladder in one of its folders does not count."""
    outer = run.without_ladder()
    own = outer if outer.matching("*.jsonl") else run
    return bool(own.matching(EFFECT_TABLES[SAME_VALUE]) or own.matching(SEGMENT_TABLES))


def import_ladder(schemas: Schemas, source: str, file: Path, with_states: bool) -> Imported | None:
    if not is_ladder(run := locate(source, with_states=with_states)):
        return None
    if with_states:
        raise InputError("--states is for the probe, and a ladder has none.")
    return import_run("imported-ladder", _convert, schemas, run, file)


def _convert(out: Converted, run: Run) -> Row:
    anchors = add_gate(out, run)
    known = {(row.rung, row.carrier) for row in anchors}
    _add_bank(out, anchors)
    effects, has_segments = add_effects(out, run, known), add_segments(out, run, known)
    add_answers(out, run, known)
    return {
        "slots": [slot for slot in SLOTS if any(row.slot == slot for row in effects)] or ["ce"],
        "rungs": {row.rung: {"rank": row.rung_rank} for row in anchors},
        "carriers": dict.fromkeys(row.carrier for row in anchors),
        "decay": {"enabled": has_segments, "scores_from": "tables" if has_segments else "judge"},
    }


def _add_bank(out: Converted, anchors: Sequence[RungAnchors]) -> None:
    """The tables name the contexts and the pairs, and give none of their text."""
    source = anchors[0].source_file
    sides = ((value, row.carrier) for row in anchors for value in (PLAIN, row.rung))
    for value, carrier in dict.fromkeys(sides):
        context = {"context_id": textless_context(value, carrier).id, "is_donor_only": False}
        row = context | {"cell": LADDER, "value": value, "carrier": carrier}
        out.add("bank", LADDER, "contexts", row, source)
    for kind, anchor in product(KINDS, anchors):
        pair = ladder_pair(f"{kind}_{anchor.rung}", anchor.carrier)
        rubrics = {"rubric_a": f"hol-{pair.a.value}", "rubric_b": f"hol-{pair.b.value}"}
        row = pair_columns(pair) | rubrics | {"is_intact": True}
        for table in ("pairs", "pair_rubrics"):
            out.add("bank", escape(pair.cell), table, row, source)
