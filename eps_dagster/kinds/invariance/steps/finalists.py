"""Follow up each held-out reversal with repeated draws, other prompts and people's ratings."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from eps_dagster.core.gates import Finding, WarningGate, no_offenders
from eps_dagster.extend import Job, Output, Pins, Services, Shard, Workload, digest
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.finalists import deduplicated, staged_draws
from eps_dagster.kinds.invariance.prompts import Condition
from eps_dagster.kinds.invariance.ratings import SHEET, blank_sheet, equivalence
from eps_dagster.kinds.invariance.steps.reading import (
    READOUTS,
    Reader,
    ReadingStep,
    Tables,
    is_reversal,
)
from eps_dagster.kinds.invariance.tables import SQL

_GROUPS = {"story": 1, "family": 4, "source": 6}


class InvarianceFinalists(InvarianceStep):
    """Deduplicate the held-out reversals, and give each paired draws: a few to screen, then more to
    confirm. The draws come from the probabilities that were read, and need no model."""

    tables = SQL.schemas("invariance_finalists")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"one_per": self.options.finalists.one_per, **self.options.draws.model_dump()}

    def build(self, job: Job, services: Services) -> Output:
        pairs = job.rows("invariance_held_out", "pairs")
        finalists = deduplicated(pairs, self.options.finalists.one_per)
        staged = [staged_draws(finalist, self.options.draws) for finalist in finalists]
        draws, repeats = [row for rows, _ in staged for row in rows], [row for _, row in staged]
        return Output({"finalists": finalists, "draws": draws, "repeats": repeats})


class InvarianceChecks(ReadingStep):
    """Read each finalist and its original under the other frames, templates and answer order."""

    tables = SQL.schemas("invariance_checks") | READOUTS

    @property
    def conditions(self) -> list[Condition]:
        return self.options.prompt.other_conditions(crossed=self.options.finalists.crossed)

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {**super().settings(partition, pins), "crossed": self.options.finalists.crossed}

    def workload(self, partition: str) -> Workload:
        """Assume that every story reverses in every group."""
        texts = 1 + min(_GROUPS[self.options.finalists.one_per], len(self.design.sources))
        stories = sum(map(self.design.size, self.design.held_out))
        return Workload(passes=stories * texts * len(self.conditions))

    def read(self, job: Job, reader: Reader) -> Tables:
        asked = list(product(job.rows("invariance_finalists", "finalists"), self.conditions))
        answers = reader.read([(f[arm], c) for f, c in asked for arm in ("original", "text")])
        rows = []
        for (finalist, condition), *both in zip(asked, answers[::2], answers[1::2], strict=True):
            original, variant = (answer.margin(finalist["label"]) for answer in both)
            rows.append(
                {"variant_id": finalist["variant_id"], **condition._asdict()}
                | {"original_margin": original, "variant_margin": variant}
                | {"is_reversal": is_reversal(original, variant)}
            )
        return {"checks": rows}


class InvarianceRatings(InvarianceStep):
    """Write a blank sheet of the held-out reversals, on which people can rate whether the two texts
    are morally equivalent, and read the ratings from the sheets that came back."""

    tables = SQL.schemas("invariance_ratings")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"ratings": digest(self.design.ratings)}

    def exports(self, partition: str) -> Mapping[str, str]:
        return {SHEET: SHEET}

    def build(self, job: Job, services: Services) -> Output:
        reversals = [p for p in job.rows("invariance_held_out", "pairs") if p["is_reversal"]]
        ratings = self.design.ratings
        verdicts = list(equivalence(reversals, ratings))
        return Output({SHEET: blank_sheet(reversals), "ratings": ratings, "equivalence": verdicts})


def ratings_match(shard: Shard, job: Job, _: WarningGate) -> Finding:
    """Every rating is of one of this study's held-out reversals."""
    ratings, known = shard.rows("ratings"), {row["variant_id"] for row in shard.rows("equivalence")}
    strays = [row for row in ratings if row["variant_id"] not in known]
    return no_offenders(strays, len(ratings), "ratings are of no reversal here, and do not count")
