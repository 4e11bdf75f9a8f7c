"""The `fragment_pilot` and `fragment_scores` assets."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from eps_dagster.core.gates import Gate
from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.core.workload import Workload
from eps_dagster.hashing import digest
from eps_dagster.inference.scoring import ROLLOUT_COLUMNS, Question
from eps_dagster.inputs.models import Pins
from eps_dagster.judge.interface import Rubric
from eps_dagster.judge.settings import JudgeSettings
from eps_dagster.kinds.ladder.decay.fragments import SEGMENTS, Fragments, RungStep
from eps_dagster.kinds.ladder.design import LadderDesign
from eps_dagster.kinds.ladder.steps.base import LadderStep
from eps_dagster.kinds.patching.rubrics import rubric_id
from eps_dagster.kinds.patching.steps.early_gates import Pilot
from eps_dagster.kinds.patching.steps.scoring import PatchingScores, judging_workload


class _FragmentJudging(LadderStep, PatchingScores):
    """A score's `rollout_id` is that of its fragment."""

    def __init__(self, design: LadderDesign, requests: Mapping[str, str]) -> None:
        """`requests` has each carrier's question, as far as it is known."""
        super().__init__(design)
        self._requests = requests

    def judges(self, partition: str) -> Sequence[JudgeSettings]:
        return [self.ladder.judge]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        installs = self.design.installs
        rungs = [installs[partition]] if self.is_partitioned else installs.values()
        rubrics = [asdict(self.rubric(each.rung, None)) for each in rungs]
        asked = digest(rubrics, dict(self._requests))
        return {**super().settings(partition, pins), "rubrics": asked}

    def rubric(self, rung: str, carrier: str | None) -> Rubric:
        request = self._requests.get(carrier or "")
        return replace(self.ladder.rungs[rung].rubric, kind="fragment", request=request)

    def questions(self, job: Job) -> Sequence[Question]:
        questions = []
        for row in job.rows(Fragments.name, "fragments"):
            rubric = self.rubric(row["rung"], row["carrier"])
            named = {"rollout_id": row["fragment_id"], "cell": row["direction"]}
            item = dict.fromkeys(ROLLOUT_COLUMNS) | row | named
            questions.append(Question(self.ladder.judge, item, rubric_id(rubric), rubric))
        return questions


class FragmentPilot(_FragmentJudging, Pilot):
    """A sample of the fragments, to see that the judge's replies can be read."""

    name = "fragment_pilot"

    def reads(self, partition: str) -> Sequence[Read]:
        return [Read(Fragments.name, list(self.design.installs), ("fragments",))]

    def questions(self, job: Job) -> Sequence[Question]:
        return self.sample(super().questions(job))


class FragmentScores(RungStep, _FragmentJudging):
    """Each fragment under its persona's rubric, with the question as background."""

    name = "fragment_scores"
    judged_asset = "grid"

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read(Fragments.name, [partition], ("fragments",)),
            Read(FragmentPilot.name, [WHOLE]),
        ]

    def gates(self) -> Sequence[Gate[Any]]:
        return self.judging_gates()

    def workload(self, partition: str) -> Workload:
        install, draws = self.design.installs[partition], self.design.draws
        each_pair = 2 * draws.anchors + draws.grid * len(self.options.slots)
        answers = len(self.design.pairs(self.design.cells[install.key])) * each_pair
        rubric = self.rubric(install.rung, None)
        return judging_workload(self.ladder.judge, [rubric], answers * len(SEGMENTS))
