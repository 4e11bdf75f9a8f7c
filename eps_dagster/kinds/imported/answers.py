"""Convert a run's raw shards to the `anchors`, `grid` and `stage2` assets."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from eps_dagster.extend import InputError, Row, escape
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.imported.catalogue import NO_TEXT, Catalogue
from eps_dagster.kinds.imported.layout import SHARDS, Run
from eps_dagster.kinds.imported.records import AnchorAnswer, Answer, EditAnswer, GridAnswer, by_key
from eps_dagster.kinds.patching.bank.contexts import Context


@dataclass(frozen=True)
class Shards:
    """Each stage's answers are keyed by the fields that identify a published row."""

    anchors: Mapping[Hashable, AnchorAnswer]
    grid: Mapping[Hashable, GridAnswer]
    stage2: Mapping[Hashable, EditAnswer]


@dataclass(frozen=True)
class Rollout:
    partition: str
    row: Row
    source_file: str


Rollouts = dict[str, dict[Hashable, Rollout]]  # by stage, and keyed as in `Shards`


def read_shards(run: Run) -> Shards:
    anchors = run.lines(SHARDS["anchors"], AnchorAnswer)
    by_key(anchors, "cell", "value_id", "carrier", "draw")  # refuses a repeat under another id
    return Shards(
        by_key(anchors, "context_id", "draw"),
        by_key(run.lines(SHARDS["grid"], GridAnswer), "pair_id", "slot", "arm", "draw"),
        by_key(run.lines(SHARDS["stage2"], EditAnswer), "block_key", "pair_id", "draw"),
    )


def add_rollouts(out: Converted, shards: Shards, catalogue: Catalogue) -> Rollouts:
    found: Rollouts = {
        "anchors": dict(_anchors(shards.anchors, catalogue)),
        "grid": {key: _patched("grid", row, catalogue) for key, row in shards.grid.items()},
        "stage2": {key: _patched("stage2", row, catalogue) for key, row in shards.stage2.items()},
    }
    if unused := len(shards.anchors) - len(found["anchors"]):
        out.warnings.append(f"{unused:,} anchors belong to no pair, and were left out.")
    for stage, rollouts in found.items():
        # The order must not depend on how many workers wrote the shards.
        for each in sorted(rollouts.values(), key=_order):
            out.add(stage, each.partition, "rollouts", each.row, each.source_file)
    return found


def _order(rollout: Rollout) -> tuple[str, int]:
    return rollout.row["rollout_id"].rpartition("|")[0], rollout.row["draw"]


def _anchors(
    answers: Mapping[Hashable, AnchorAnswer], catalogue: Catalogue
) -> Iterator[tuple[Hashable, Rollout]]:
    """Without a bank, an anchor that no pair uses has no cell to be stored under."""
    for key, answer in answers.items():
        context_id = Context(answer.cell, answer.value_id, answer.carrier, NO_TEXT).id
        if context_id in catalogue.contexts:
            names = {"cell": answer.cell, "context_id": context_id}
            yield key, as_rollout("anchors", escape(answer.cell), context_id, names, answer)
        elif catalogue.bank:
            raise InputError(
                f"{answer.source_place}: no pair of bank.json has the context {context_id}. "
                "Are both of one run?"
            )


def _patched(stage: str, answer: GridAnswer, catalogue: Catalogue) -> Rollout:
    pair, donor = catalogue.pairs[answer.pair_id], catalogue.donor(answer)
    names: Row = {"cell": pair.cell, "slot": answer.slot, "arm": answer.arm, "pair_id": pair.id}
    names |= {"context_id": pair.a.id, "donor_context_id": donor.id if donor else None}
    prefix = f"{pair.id}|{answer.slot}|{answer.arm}"
    if isinstance(answer, EditAnswer):
        names |= {"layer": answer.layer, "dose": answer.dose}
        prefix += f"|L{answer.layer}|d{answer.dose:g}"
        return as_rollout(stage, escape(pair.cell), prefix, names, answer)
    block = f"{escape(pair.cell)}__{answer.slot}__{answer.arm}"
    return as_rollout(stage, block, prefix, names, answer)


def as_rollout(stage: str, partition: str, prefix: str, names: Row, answer: Answer) -> Rollout:
    """The published cap hit is a guess from the length, so the stop reason stays missing."""
    row = names | answer.model_dump(include={"text", "draw", "cap_hit", "temperature"})
    row |= {"rollout_id": f"{stage}|{prefix}|{answer.draw}", "stage": stage}
    return Rollout(partition, row | {"n_tokens": answer.n_completion_tokens}, answer.source_file)
