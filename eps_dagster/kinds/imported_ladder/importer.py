"""Convert a published ladder."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from eps_dagster.core.kind import Imported
from eps_dagster.extend import InputError, escape
from eps_dagster.kinds.imported.archive import Archive, Converted
from eps_dagster.kinds.imported.importer import UNNAMED_MODEL, Conversion, Tables, import_run
from eps_dagster.kinds.imported.layout import Run, locate
from eps_dagster.kinds.imported.reader import Reader
from eps_dagster.kinds.imported.scores import left_out
from eps_dagster.kinds.imported_ladder import naming
from eps_dagster.kinds.imported_ladder.answers import add_answers
from eps_dagster.kinds.imported_ladder.derived import (
    EFFECT_TABLES,
    SEGMENT_TABLES,
    add_effects,
    add_gate,
    add_segments,
)
from eps_dagster.kinds.imported_ladder.records import RungAnchors
from eps_dagster.kinds.ladder.design import KINDS, LADDER, SAME_VALUE
from eps_dagster.kinds.ladder.settings import PLAIN
from eps_dagster.kinds.patching.arms import SLOTS

KIND = "imported-ladder"


def is_ladder(run: Run) -> bool:
    """Not so a patching run that has a ladder in one of its folders."""
    outer = run.without_ladder()
    own = outer if outer.matching("*.jsonl") else run
    return bool(own.matching(EFFECT_TABLES[SAME_VALUE]) or own.matching(SEGMENT_TABLES))


def import_ladder(tables: Tables, source: str, file: Path, with_states: bool) -> Imported | None:
    if not is_ladder(run := locate(source, with_states=with_states)):
        return None
    if with_states:
        raise InputError("--states is for the probe, and a ladder has none.")
    return import_run(partial(convert_ladder, tables, run), file, run)


def convert_ladder(tables: Tables, run: Run, folder: Path) -> Conversion:
    reader = Reader(run)
    out, warnings = Converted(folder, tables), []
    anchors = add_gate(out, reader)
    known = {(row.rung, row.carrier) for row in anchors}
    _add_bank(out, anchors)
    effects, models = add_effects(out, reader, known), add_segments(out, reader, known)
    if orphans := add_answers(out, reader, known):
        warnings.append(left_out(orphans))
    settings = {
        "description": f"Imported from {reader.run.label}.",
        "model": {"id": UNNAMED_MODEL},
        "slots": [slot for slot in SLOTS if any(row.slot == slot for row in effects)] or ["ce"],
        "rungs": {row.rung: {"rank": row.rung_rank} for row in anchors},
        "carriers": dict.fromkeys(row.carrier for row in anchors),
        "decay": {"enabled": bool(models), "scores_from": "tables" if models else "judge"},
    }
    archive = Archive(
        source=reader.run.label, sha256=reader.hashes, cells={}, assets=dict(out.write())
    )
    return Conversion(KIND, archive, settings, warnings)


def _add_bank(out: Converted, anchors: Sequence[RungAnchors]) -> None:
    """The tables name the contexts and the pairs, and give none of their text."""
    source = anchors[0].source_file
    sides = ((value, row.carrier) for row in anchors for value in (PLAIN, row.rung))
    for value, carrier in dict.fromkeys(sides):
        context = {"context_id": naming.context_id(value, carrier), "is_donor_only": False}
        row = context | {"cell": LADDER, "value": value, "carrier": carrier}
        out.add("bank", LADDER, "contexts", row, source)
    for kind, anchor in product(KINDS, anchors):
        direction, carrier = f"{kind}_{anchor.rung}", anchor.carrier
        row = {"pair_id": naming.pair_id(direction, carrier), "cell": direction, "carrier": carrier}
        for side, value in zip("ab", naming.values_of(direction), strict=True):
            row[f"value_{side}"], row[f"rubric_{side}"] = value, naming.holistic_rubric(value)
            row[f"context_{side}"] = naming.context_id(value, carrier)
        for table in ("pairs", "pair_rubrics"):
            out.add("bank", escape(direction), table, row | {"is_intact": True}, source)
