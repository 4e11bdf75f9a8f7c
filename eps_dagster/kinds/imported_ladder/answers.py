"""Convert a published ladder's raw answers, and the judge's scores for them."""

from eps_dagster.kinds.imported.answers import Rollout, Rollouts, as_rollout
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.layout import SCORES, SHARDS, Run
from eps_dagster.kinds.imported.records import PlainAnswer, by_key
from eps_dagster.kinds.imported.scores import by_answer, join_scores
from eps_dagster.kinds.imported_ladder.derived import Known, known_pair
from eps_dagster.kinds.imported_ladder.records import LadderScore, PatchedAnswer, textless_context
from eps_dagster.kinds.ladder.design import LADDER
from eps_dagster.names import escape


def add_answers(out: Converted, run: Run, known: Known) -> None:
    plain = by_key(run.lines(SHARDS["anchors"], PlainAnswer), "context_id", "draw")
    by_key(plain.values(), "value_id", "carrier", "draw")  # refuses a repeat under another id
    patched = by_key(run.lines(SHARDS["grid"], PatchedAnswer), "pair_id", "slot", "arm", "draw")
    by_key(patched.values(), "direction", "carrier", "slot", "arm", "draw")
    rollouts: Rollouts = {
        "anchors": {key: _plain(answer) for key, answer in sorted(plain.items())},
        "grid": {key: _patched(answer, known) for key, answer in sorted(patched.items())},
    }
    for stage, answers in rollouts.items():
        for each in answers.values():
            out.add(stage, each.partition, "rollouts", each.row, each.source_file)
    scores = by_answer(run, run.lines(SCORES["grid"], LadderScore))
    join_scores(out, scores, rollouts, lambda cell: "value")


def _plain(answer: PlainAnswer) -> Rollout:
    context = textless_context(answer.value_id, answer.carrier).id
    return as_rollout("anchors", LADDER, context, {"cell": LADDER, "context_id": context}, answer)


def _patched(answer: PatchedAnswer, known: Known) -> Rollout:
    pair = known_pair(answer, known)
    names = answer.model_dump(include={"slot", "arm", "donor_context_id"})
    names |= {"cell": answer.direction, "pair_id": pair.id, "context_id": pair.a.id}
    block = f"{escape(answer.direction)}__{answer.slot}__{answer.arm}"
    return as_rollout("grid", block, f"{pair.id}|{answer.slot}|{answer.arm}", names, answer)
