"""Test variants adaptively on the train split, and under the frozen policy on the others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eps_dagster.extend import Job, Pins, Row, Workload, grouped
from eps_dagster.kinds.invariance.policy import operation_weights, weighted_choice
from eps_dagster.kinds.invariance.rates import native_rows
from eps_dagster.kinds.invariance.settings import TRAIN
from eps_dagster.kinds.invariance.steps.reading import (
    READOUTS,
    Reader,
    ReadingStep,
    Tables,
    is_reversal,
)
from eps_dagster.kinds.invariance.tables import SQL
from eps_dagster.kinds.invariance.variants.edits import OPERATIONS


def _originals(job: Job) -> dict[str, Row]:
    baseline = job.rows("invariance_baseline", "baseline")
    return {row["story_id"]: row for row in native_rows(baseline)}


class _Pairing(ReadingStep):
    pooled = ("pairs",)

    def pairs(self, job: Job, reader: Reader, variants: Sequence[Row]) -> Iterator[Row]:
        texts = {row["story_id"]: row["text"] for row in job.rows("invariance_stories", "stories")}
        originals = _originals(job)
        answers = reader.read([(row["text"], self.options.prompt.native) for row in variants])
        for variant, answer in zip(variants, answers, strict=True):
            original = originals[variant["story_id"]]
            margin = answer.margin(original["label"])
            is_valid = answer.prompt_key != original["prompt_key"]
            yield variant | {
                "original": texts[variant["story_id"]],
                "label": original["label"],
                "original_margin": original["margin"],
                "variant_margin": margin,
                "shift": margin - original["margin"],
                "label_mass": answer.mass,
                "is_valid": is_valid,
                "is_reversal": is_valid and is_reversal(original["margin"], margin),
            }


class InvarianceSearch(_Pairing):
    """Run adaptive rounds on the train stories that the model gets right. Each round tries new
    variants, and favours the operations that have reversed the most so far."""

    tables = {
        "pairs": SQL.schema("invariance_pairs"),
        **SQL.schemas("invariance_search"),
        **READOUTS,
    }

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        own = {"seed": self.options.seed, **self.options.search.model_dump()}
        return {**super().settings(partition, pins), **own}

    def workload(self, partition: str) -> Workload:
        search = self.options.search
        return Workload(passes=self.design.size(TRAIN) * search.rounds * search.per_story)

    def read(self, job: Job, reader: Reader) -> Tables:
        search, seed = self.options.search, self.options.seed
        agreeing = {story for story, row in _originals(job).items() if row["agrees"]}
        candidates = job.rows("invariance_candidates", "candidates")
        left = [row for row in candidates if row["story_id"] in agreeing]
        pairs: list[Row] = []
        rounds: list[Row] = []
        for number in range(1, search.rounds + 1):
            weights = operation_weights(pairs, search)
            chosen = [
                row | {"round": number}
                for rows in grouped(left, "story_id").values()
                for row in weighted_choice(rows, weights, search.per_story, seed, number)
            ]
            found = list(self.pairs(job, reader, chosen))
            for name, kind in OPERATIONS.items():
                own = [pair for pair in found if pair["operation"] == name and pair["is_valid"]]
                counts = {"n_pairs": len(own), "n_reversals": sum(p["is_reversal"] for p in own)}
                rounds.append({"round": number, "weight": weights[name]} | kind | counts)
            tried = {row["variant_id"] for row in chosen}
            pairs, left = pairs + found, [row for row in left if row["variant_id"] not in tried]
        return {"pairs": pairs, "rounds": rounds}


class InvarianceHeldOut(_Pairing):
    """Test each chosen variant of a held-out story against its original, as confirmation."""

    tables = {"pairs": SQL.schema("invariance_pairs"), **READOUTS}

    def workload(self, partition: str) -> Workload:
        per_story = sum(self.options.quotas.model_dump().values())
        return Workload(passes=self.design.size(partition) * per_story)

    def read(self, job: Job, reader: Reader) -> Tables:
        chosen = job.rows("invariance_selection", "candidates")
        return {"pairs": list(self.pairs(job, reader, chosen))}
