"""A published ladder's raw answers, and the judge's scores for them."""

from collections.abc import Container, Hashable

from eps_dagster.kinds.imported.answers import Rollout, as_rollout
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.layout import SCORES, SHARDS
from eps_dagster.kinds.imported.reader import Reader, by_key
from eps_dagster.kinds.imported.records import AnchorScore, Score
from eps_dagster.kinds.imported.scores import add_stage, by_answer
from eps_dagster.kinds.imported_ladder import naming
from eps_dagster.kinds.imported_ladder.derived import require_known
from eps_dagster.kinds.imported_ladder.records import LadderScore, PatchedAnswer, PlainAnswer
from eps_dagster.kinds.ladder.design import LADDER
from eps_dagster.names import escape


def add_answers(out: Converted, reader: Reader, known: Container[tuple[str, str]]) -> list[Score]:
    """Gives the scores that were left out, because their answers are not among the shards."""
    plain = by_key(reader.lines(SHARDS["anchors"], PlainAnswer), lambda r: (r.context_id, r.draw))
    by_key(plain.values(), lambda r: (r.value_id, r.carrier, r.draw))  # whatever its id says
    patched = by_key(
        reader.lines(SHARDS["grid"], PatchedAnswer), lambda r: (r.pair_id, r.slot, r.arm, r.draw)
    )
    by_key(patched.values(), lambda r: (r.direction, r.carrier, r.slot, r.arm, r.draw))
    rollouts: dict[str, dict[Hashable, Rollout]] = {
        "anchors": {key: _plain(answer) for key, answer in sorted(plain.items())},
        "grid": {key: _patched(answer, known) for key, answer in sorted(patched.items())},
    }
    scores = by_answer(
        reader.lines(SCORES["anchors"], AnchorScore), reader.lines(SCORES["grid"], LadderScore)
    )
    for stage, held in rollouts.items():
        for each in held.values():
            out.add(stage, each.partition, "rollouts", each.row, each.source_file)
        add_stage(out, stage, scores[stage], held, lambda cell: "value")
    return [row for stage in scores for key, row in scores[stage] if key not in rollouts[stage]]


def _plain(answer: PlainAnswer) -> Rollout:
    context = naming.context_id(answer.value_id, answer.carrier)
    return as_rollout("anchors", LADDER, context, {"cell": LADDER, "context_id": context}, answer)


def _patched(answer: PatchedAnswer, known: Container[tuple[str, str]]) -> Rollout:
    require_known(answer.rung_name, answer.carrier, known, answer.source_place)
    pair, (recipient, _) = (
        naming.pair_id(answer.direction, answer.carrier),
        naming.values_of(answer.direction),
    )
    names = answer.model_dump(include={"slot", "arm", "donor_context_id"})
    names |= {"cell": answer.direction, "pair_id": pair}
    names["context_id"] = naming.context_id(recipient, answer.carrier)
    block = f"{escape(answer.direction)}__{answer.slot}__{answer.arm}"
    return as_rollout("grid", block, f"{pair}|{answer.slot}|{answer.arm}", names, answer)
