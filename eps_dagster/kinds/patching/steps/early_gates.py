"""The `judge_pilot` and `anchor_gate` assets: small samples, judged before the bulk is paid for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, Gate
from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import model_digest, model_schema
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.dbt_like_sql.project import Source, load_project
from eps_dagster.execution.services import Services
from eps_dagster.hashing import digest
from eps_dagster.inference.scoring import Question
from eps_dagster.inference.scoring_gates import judge_replies_parse
from eps_dagster.inputs.models import Pins
from eps_dagster.judge.settings import JudgeSettings
from eps_dagster.kinds.patching.settings import SeparationGate
from eps_dagster.kinds.patching.steps.scoring import RUBRIC_FILES, PatchingScores
from eps_dagster.store.shard import Row, Shard


class _Sample(PatchingScores):
    is_partitioned = False
    is_urgent = True

    def judges(self, partition: str) -> Sequence[JudgeSettings]:
        return [cell.judge for cell in self.design.cells.values()]

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read("anchors", self.design.owners, ("rollouts",)),
            Read("bank", self.design.paired, ("pairs", *RUBRIC_FILES)),
            *self.prompt_reads(partition, self.design.owners),
        ]


class Pilot(PatchingScores):
    is_partitioned = False
    is_urgent = True

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {**super().settings(partition, pins), "sample": self.options.samples.judge_pilot}

    def gates(self) -> Sequence[Gate[Any]]:
        pilot = Gate("pilot", self.options.gates.pilot, judge_replies_parse)
        return [pilot, self.completeness_gate()]

    def sample(self, questions: Sequence[Question]) -> list[Question]:
        arms: dict[object, list[Question]] = defaultdict(list)
        for question in questions:
            if question.rollout["text"].strip():
                arms[question.judge, question.rubric.kind].append(question)
        for arm in arms.values():
            arm.sort(
                key=lambda question: digest(question.rollout["rollout_id"], question.rubric_id)
            )
        size = self.options.samples.judge_pilot
        return [question for arm in arms.values() for question in arm[:size]]


class JudgePilot(Pilot, _Sample):
    """A sample of the anchors under each judge and kind of rubric, to see that the judge's replies
    can be read."""

    name = "judge_pilot"

    def questions(self, job: Job) -> Sequence[Question]:
        return self.sample(self.anchor_questions(job, job.rows("bank", "pairs")))


class AnchorGate(_Sample):
    """The barrier before the grid. On a few pairs of each cell: does the model answer coherently,
    and do the two contexts of a pair get different answers at all?"""

    name = "anchor_gate"
    tables: Mapping[str, pa.Schema] = {
        **PatchingScores.tables,
        "separations": model_schema("pair_anchors"),
    }

    def reads(self, partition: str) -> Sequence[Read]:
        return [*super().reads(partition), Read("judge_pilot", [WHOLE])]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            **super().settings(partition, pins),
            "carriers": self._carriers(),
            "min_separation": self.options.stats.min_separation,  # the gate reads it
            "sql": model_digest("pair_anchors"),
        }

    def gates(self) -> Sequence[Gate[Any]]:
        limits = self.options.gates
        return [
            self.completeness_gate(),
            Gate("coherence", limits.coherence, self.coherence.baseline),
            Gate("separation", limits.separation, self.anchors_separate),
        ]

    def questions(self, job: Job) -> Sequence[Question]:
        carriers, pairs = self._carriers(), job.rows("bank", "pairs")
        sliced = (pair for pair in pairs if pair["carrier"] in carriers.get(pair["cell"], ()))
        return self.anchor_questions(job, sliced)

    def derived_tables(self, job: Job, scores: pa.Table, services: Services) -> dict[str, pa.Table]:
        sources = {
            source: scores if source == Source("anchor_scores", "scores") else job.table(*source)
            for source in load_project().sources("pair_anchors")
        }
        variables = {"coherence_above": self.options.measures.coherence_above}
        return {"separations": services.warehouse.run_model("pair_anchors", sources, variables)}

    def anchors_separate(self, shard: Shard, job: Job, limits: SeparationGate) -> Finding:
        """In enough cells, most pairs' ceilings lie clearly apart from their floors."""
        bar, separations = self.options.stats.min_separation, shard.rows("separations")
        cells: list[Row] = []
        for cell in self._carriers():
            found = [row["separation"] for row in separations if row["cell"] == cell]
            apart = sum(each is not None and abs(each) >= bar for each in found)
            cells.append({"cell": cell, "pairs": len(found), "separated": apart})
        weak = [
            cell
            for cell in cells
            if not cell["pairs"] or cell["separated"] / cell["pairs"] < limits.min_pair_share
        ]
        share = (len(cells) - len(weak)) / len(cells)
        message = f"{len(cells) - len(weak)} of {len(cells)} cells separate their anchors"
        if share >= max(limits.warn_under, limits.min_cell_share):
            return Finding(True, message, weak)
        advice = (
            "Read the anchors, in the table `rollouts`: the model may ignore the varied text, or "
            "the rubric miss it."
        )
        if share < limits.min_cell_share and limits.on_fail == "halt":
            advice += " To go on regardless, set `gates: {separation: {on_fail: warn}}`."
        return Finding(False, f"{message}. {advice}", weak, share >= limits.min_cell_share)

    def _carriers(self) -> dict[str, list[str]]:
        cells = (cell for cell in self.design.cells.values() if not cell.settings.control)
        return {cell.name: self.design.gate_carriers(cell) for cell in cells}
