"""Convert a published ladder's derived tables: its gate, its F, and its scored quartiles."""

from collections.abc import Container

from eps_dagster.extend import WHOLE, InputError, escape
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.layout import ANCHOR_TABLE, Run
from eps_dagster.kinds.imported.records import by_key
from eps_dagster.kinds.imported_ladder.records import (
    Directed,
    Effect,
    RungAnchors,
    Segment,
    ladder_pair,
)
from eps_dagster.kinds.ladder.decay.fragments import CEILING
from eps_dagster.kinds.ladder.design import CROSS_TYPE, INSTALL, SAME_VALUE
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.bank.contexts import Pair

EFFECT_TABLES = {
    STEERED: "f_cells.jsonl",
    SAME_VALUE: "null_samevalue_cells.jsonl",
    CROSS_TYPE: "null_crosstype_cells.jsonl",
}
SEGMENT_TABLES = "segment_scores_*.jsonl"
_RENAMED = {
    "s_target_mean": "target_patched",
    "floor_target": "target_floor",
    "ceil_target": "target_ceiling",
    "n_scored_target": "n_scored",
    "n_cap_hit": "n_cap_hits",
}
Known = Container[tuple[str, str]]  # the rungs and carriers of the anchors' table


def add_gate(out: Converted, run: Run) -> list[RungAnchors]:
    names = (ANCHOR_TABLE, *EFFECT_TABLES.values())
    if absent := [name for name in names if not run.single(name)]:
        raise InputError(
            f"{run.label} lacks {', '.join(absent)}. A ladder is imported from its four "
            f"tables, {', '.join(names)}, with any other files in the same folder."
        )
    rows = by_key(run.lines(ANCHOR_TABLE, RungAnchors), "rung", "carrier")
    if not rows:
        raise InputError(f"{run.label}: {ANCHOR_TABLE} has no rows.")
    for row in rows.values():
        own = {"target_separation": row.gate_target_sep, "netted_separation": row.gate_netted_sep}
        gate = row.model_dump() | own | {"passed": row.gate_passed}
        out.add("anchor_gate", WHOLE, "gate", gate, row.source_file)
    return list(rows.values())


def add_effects(out: Converted, run: Run, known: Known) -> list[Effect]:
    effects: list[Effect] = []
    for arm, name in EFFECT_TABLES.items():
        rows = by_key(run.lines(name, Effect), "direction", "slot", "carrier")
        for _, row in sorted(rows.items()):
            if row.arm != arm:
                raise InputError(
                    f"{row.source_place}: `arm` is {row.arm!r} in the {arm} arm's file."
                )
            cell = {_RENAMED.get(column, column): value for column, value in row}
            cell |= {"kind": row.direction.partition("_")[0], "rung": row.rung_name}
            cell["pair_id"] = known_pair(row, known).id
            out.add("ladder_cells", escape(row.direction), "ladder_cells", cell, row.source_file)
            effects.append(row)
    return effects


def add_segments(out: Converted, run: Run, known: Known) -> bool:
    """Add the scored quartiles, and say whether there were any."""
    key = ("model", "direction", "slot", "arm", "carrier", "draw", "segment")
    rows = by_key(run.lines(SEGMENT_TABLES, Segment), *key)
    for _, row in sorted(rows.items()):
        pair, is_patched = known_pair(row, known), row.arm == STEERED
        if not row.direction.startswith(INSTALL) or is_patched == (row.slot == "na"):
            raise InputError(
                f"{row.source_place}: a quartile belongs to an install, and has a `slot` other "
                "than `na` just if it is steered."
            )
        anchor = pair.b if row.arm == CEILING else pair.a
        prefix = f"grid|{pair.id}|{row.slot}|{row.arm}" if is_patched else f"anchors|{anchor.id}"
        segment = row.model_dump() | {
            "rung": row.rung_name,
            "slot": row.slot if is_patched else None,
            "rollout_id": f"{prefix}|{row.draw}",
            "score": None if row.score is None else row.score / 100,
            "missing_reason": "not_in_source" if row.score is None else None,
            "coherence": row.coherence_score,
            "n_tokens": row.seg_n_tokens,
        }
        out.add("decay_segments", escape(row.rung_name), "decay_segments", segment, row.source_file)
    return bool(rows)


def known_pair(row: Directed, known: Known) -> Pair:
    if (row.rung_name, row.carrier) not in known:
        raise InputError(
            f"{row.source_place}: {ANCHOR_TABLE} has no rung {row.rung_name!r} on carrier "
            f"{row.carrier!r}. Are both of one run?"
        )
    return ladder_pair(row.direction, row.carrier)
