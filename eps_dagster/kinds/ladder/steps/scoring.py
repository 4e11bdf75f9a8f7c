"""A ladder's `anchor_scores` and `conjunct_scores`."""

from collections.abc import Sequence
from typing import Any

from eps_dagster.core.gates import Gate
from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.core.workload import Workload
from eps_dagster.inference.scoring import ROLLOUT_COLUMNS, Question
from eps_dagster.judge.interface import Rubric
from eps_dagster.judge.settings import JudgeSettings
from eps_dagster.kinds.ladder.design import DONORS, STEERED
from eps_dagster.kinds.ladder.steps.base import LadderStep
from eps_dagster.kinds.patching.rubrics import rubric_from_row
from eps_dagster.kinds.patching.steps.scoring import (
    RUBRIC_FILES,
    AnchorScores,
    PatchingScores,
    judging_workload,
)


class LadderAnchorScores(LadderStep, AnchorScores):
    """The judge's scores for the unpatched answers: the ladder's under the rubrics of their pairs,
    and the donors' under every persona's. The grid waits for them, so they never sit in a batch."""

    is_urgent = True

    def workload(self, partition: str) -> Workload:
        if partition != DONORS:
            return super().workload(partition)
        contexts = self.design.own_contexts(self.design.cells[DONORS])
        rubrics = [rung.rubric for rung in self.ladder.rungs.values()]
        return judging_workload(
            self.ladder.judge, rubrics, len(contexts) * self.design.draws.anchors
        )

    def reads(self, partition: str) -> Sequence[Read]:
        installs = [each.key for each in self.design.installs.values()]
        personas = [Read("bank", installs, RUBRIC_FILES)] if partition == DONORS else []
        return [*super().reads(partition), *personas]

    def questions(self, job: Job) -> Sequence[Question]:
        if job.partition != DONORS:
            return super().questions(job)
        personas = [row["rubric_b"] for row in job.rows("bank", "pair_rubrics")]
        return _under_each(job, "anchors", personas, self.ladder.judge)


class ConjunctScores(LadderStep, PatchingScores):
    """The steered answers under each separate mark of their persona, such as its dialect."""

    name = "conjunct_scores"
    judged_asset = "grid"

    def partitions(self) -> Sequence[str]:
        steered = (key for key, block in self.design.blocks.items() if block.arm == STEERED)
        return [key for key in steered if self._rubrics(key)]

    def workload(self, partition: str) -> Workload:
        answers = (
            len(self.design.pairs(self.design.blocks[partition].cell)) * self.design.draws.grid
        )
        return judging_workload(self.ladder.judge, self._rubrics(partition), answers)

    def judges(self, partition: str) -> Sequence[JudgeSettings]:
        return [self.ladder.judge]

    def gates(self) -> Sequence[Gate[Any]]:
        return self.judging_gates()

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read("grid", [partition], ("rollouts",)),
            Read("bank", [self.design.blocks[partition].cell.key], ("rubrics", "conjuncts")),
            Read("judge_pilot", [WHOLE]),
        ]

    def questions(self, job: Job) -> Sequence[Question]:
        conjuncts = [row["rubric_id"] for row in job.rows("bank", "conjuncts")]
        return _under_each(job, "grid", conjuncts, self.ladder.judge)

    def _rubrics(self, block_key: str) -> list[Rubric]:
        rung = self.design.directions[self.design.blocks[block_key].cell.key].rung
        return [each.rubric for each in self.ladder.rungs[rung].conjuncts.values()]


def _under_each(job: Job, asset: str, keys: Sequence[str], judge: JudgeSettings) -> list[Question]:
    rubrics = {row["rubric_id"]: rubric_from_row(row) for row in job.rows("bank", "rubrics")}
    return [
        Question(judge, rollout, key, rubrics[key])
        for rollout in job.rows(asset, "rollouts", [*ROLLOUT_COLUMNS, "text"])
        for key in dict.fromkeys(keys)
    ]
