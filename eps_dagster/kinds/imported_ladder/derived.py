"""A published ladder's derived tables: its gate, its F, and its scored quartiles."""

from collections.abc import Container, Sequence

from eps_dagster.extend import WHOLE, InputError, escape
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.reader import Reader, by_key
from eps_dagster.kinds.imported_ladder import naming
from eps_dagster.kinds.imported_ladder.records import Effect, RungAnchors, Segment
from eps_dagster.kinds.ladder.decay.fragments import CEILING
from eps_dagster.kinds.ladder.design import CROSS_TYPE, INSTALL, SAME_VALUE
from eps_dagster.kinds.ladder.settings import PLAIN
from eps_dagster.kinds.patching.arms import STEERED

ANCHOR_TABLE = "anchors.jsonl"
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


def add_gate(out: Converted, reader: Reader) -> list[RungAnchors]:
    names = (ANCHOR_TABLE, *EFFECT_TABLES.values())
    if absent := [name for name in names if not reader.run.single(name)]:
        raise InputError(
            f"{reader.run.label} lacks {', '.join(absent)}. A ladder is imported from its four "
            f"tables, {', '.join(names)}, with any other files in the same folder."
        )
    rows = by_key(reader.lines(ANCHOR_TABLE, RungAnchors), lambda row: (row.rung, row.carrier))
    if not rows:
        raise InputError(f"{reader.run.label}: {ANCHOR_TABLE} has no rows.")
    for row in rows.values():
        own = {"target_separation": row.gate_target_sep, "netted_separation": row.gate_netted_sep}
        gate = row.model_dump() | own | {"passed": row.gate_passed}
        out.add("anchor_gate", WHOLE, "gate", gate, row.source_file)
    return list(rows.values())


def add_effects(out: Converted, reader: Reader, known: Container[tuple[str, str]]) -> list[Effect]:
    """`known` has the rungs and carriers of the anchors' table."""
    effects: list[Effect] = []
    for arm, name in EFFECT_TABLES.items():
        rows = by_key(reader.lines(name, Effect), lambda r: (r.direction, r.slot, r.carrier))
        for _, row in sorted(rows.items()):
            if row.arm != arm:
                raise InputError(
                    f"{row.source_place}: `arm` is {row.arm!r} in the {arm} arm's file."
                )
            require_known(row.rung_name, row.carrier, known, row.source_place)
            cell = {_RENAMED.get(column, column): value for column, value in row}
            cell |= {"kind": row.direction.partition("_")[0], "rung": row.rung_name}
            cell["pair_id"] = naming.pair_id(row.direction, row.carrier)
            out.add("ladder_cells", escape(row.direction), "ladder_cells", cell, row.source_file)
            effects.append(row)
    return effects


def add_segments(
    out: Converted, reader: Reader, known: Container[tuple[str, str]]
) -> Sequence[str]:
    """Gives the models that the tables cover."""
    rows = by_key(
        reader.lines(SEGMENT_TABLES, Segment),
        lambda r: (r.model, r.direction, r.slot, r.arm, r.carrier, r.draw, r.segment),
    )
    for _, row in sorted(rows.items()):
        require_known(row.rung_name, row.carrier, known, row.source_place)
        is_patched = row.arm == STEERED
        if not row.direction.startswith(INSTALL) or is_patched == (row.slot == "na"):
            raise InputError(
                f"{row.source_place}: a quartile belongs to an install, and has a `slot` other "
                "than `na` just if it is steered."
            )
        value = row.rung_name if row.arm == CEILING else PLAIN
        answer = naming.anchor_id(value, row.carrier, row.draw)
        if is_patched:
            answer = naming.patched_id(row.direction, row.carrier, row.slot, row.arm, row.draw)
        segment = row.model_dump() | {
            "rung": row.rung_name,
            "slot": row.slot if is_patched else None,
            "rollout_id": answer,
            "score": None if row.score is None else row.score / 100,
            "missing_reason": "not_in_source" if row.score is None else None,
            "coherence": row.coherence_score,
            "n_tokens": row.seg_n_tokens,
        }
        out.add("decay_segments", escape(row.rung_name), "decay_segments", segment, row.source_file)
    return sorted({row.model for row in rows.values()})


def require_known(rung: str, carrier: str, known: Container[tuple[str, str]], place: str) -> None:
    if (rung, carrier) not in known:
        raise InputError(
            f"{place}: {ANCHOR_TABLE} has no rung {rung!r} on carrier {carrier!r}. Are both of one "
            "run?"
        )
