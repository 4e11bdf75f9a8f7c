"""The `stage2` and `stage2_scores` assets: answers under single-layer edits, and their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

from eps_dagster.core.gates import Gate
from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.core.workload import Workload
from eps_dagster.engine.interface import Edit
from eps_dagster.hashing import digest
from eps_dagster.inference.rollout_gates import every_patch_landed, few_cap_hits
from eps_dagster.inference.rollouts import Patch, Prompted, RolloutStep, ShardPlan
from eps_dagster.inputs.models import Pins
from eps_dagster.judge.settings import AnthropicSettings, JudgeSettings
from eps_dagster.kinds.patching.design import Block, Design
from eps_dagster.kinds.patching.layers import layers_at
from eps_dagster.kinds.patching.samples import STEERED
from eps_dagster.kinds.patching.stage2.scope import EDITED_ARMS, reserved_rollouts
from eps_dagster.kinds.patching.stage2.selection_steps import Selection
from eps_dagster.kinds.patching.states import SlotState, norm_matched, slot_states
from eps_dagster.kinds.patching.steps.base import CellStep
from eps_dagster.kinds.patching.steps.scoring import RUBRIC_FILES, GridScores, PatchedScores

RUBRICS_PER_ANSWER = 3  # coherence, value A and value B


class Edits(CellStep, RolloutStep):
    """For the selected units, answers to each pair's context A with a multiple of the donor's
    state minus A's added at one layer."""

    name = "stage2"

    def __init__(self, design: Design) -> None:
        CellStep.__init__(self, design)
        own = self.options.stage2
        sampling = self.options.sampling.model_copy(update={"temperature": own.temperature})
        RolloutStep.__init__(self, self.options.model, sampling, own.draws)
        self._reserved = reserved_rollouts(design)

    def reads(self, partition: str) -> Sequence[Read]:
        owner = self.design.cells[partition].owner  # of the shuffled donors too
        return [
            Read(Selection.name, [WHOLE], ("selected", "why_none")),
            Read("bank", [partition], ("pairs", "donors", "model")),
            Read("bank", [owner], ("contexts",)),
            Read("vc_bank", [owner], ("slots", "states")),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        edits = self.options.stage2.model_dump(mode="json", include={"depths", "doses"})
        return {**super().settings(partition, pins), **edits}

    def gates(self) -> Sequence[Gate[Any]]:
        return [
            Gate("patch_landed", self.options.gates.patch_landed, every_patch_landed),
            Gate("cap_hit", self.options.gates.cap_hit, few_cap_hits),
        ]

    def workload(self, partition: str) -> Workload:
        return Workload(rollouts=self._reserved[partition])

    def plan(self, job: Job) -> ShardPlan:
        cell, own = self.design.cells[job.partition].name, self.options.stage2
        slots = [row["slot"] for row in job.rows(Selection.name, "selected") if row["cell"] == cell]
        if not slots:
            reasons = (row["reason"] for row in job.rows(Selection.name, "why_none"))
            return ShardPlan(empty_reason=next(reasons, "the cell was not selected"))
        (model,) = job.rows("bank", "model")
        pairs = {pair["pair_id"]: pair for pair in job.rows("bank", "pairs")}
        tokens = {r["context_id"]: tuple(r["token_ids"]) for r in job.rows("bank", "contexts")}
        states = {slot: slot_states(job, slot) for slot in slots}
        donors = [
            row
            for row in job.rows("bank", "donors")
            if row["slot"] in slots and row["arm"] in EDITED_ARMS and not row["excluded_reason"]
        ]
        layers, prompts = layers_at(own.depths, model["num_layers"]), []
        for donor, layer, dose in product(donors, layers, own.doses):
            pair_id, slot, arm = donor["pair_id"], donor["slot"], donor["arm"]
            a, b = pairs[pair_id]["context_a"], pairs[pair_id]["context_b"]
            source, held = donor["donor_context_id"], states[slot]
            patch = added(held[a], held[b], None if arm == STEERED else held[source], layer, dose)
            columns = {"cell": cell, "slot": slot, "arm": arm, "layer": layer, "dose": dose}
            columns |= {"pair_id": pair_id, "context_id": a, "donor_context_id": source}
            name = f"{pair_id}|{slot}|{arm}|L{layer}|d{str(dose).removesuffix('.0')}"
            prompts.append(Prompted(tokens[a], patch, name, columns))
        return ShardPlan(prompts, tuple(model["stop_token_ids"]))


def added(a: SlotState, b: SlotState, null: SlotState | None, layer: int, dose: float) -> Patch:
    """Add dose x (payload - A). The payload is B, or a null donor rescaled to B's length."""

    def load() -> Edit:
        payload = norm_matched(null.load(), b.load()) if null else b.load()
        return Edit(a.position, (layer,), dose * (payload - a.load())[[layer]], "add")

    return Patch(digest("add", a.position, layer, dose, a.key, b.key, null and null.key), load)


class EditScores(CellStep, PatchedScores):
    """The judge's scores for the answers of stage 2: coherence, value A and value B."""

    name = "stage2_scores"
    judged_asset = Edits.name

    @cached_property
    def _reserved(self) -> Mapping[str, int]:
        return reserved_rollouts(self.design, lambda c: isinstance(c.judge, AnthropicSettings))

    def workload(self, partition: str) -> Workload:
        steered = Block(self.design.cells[partition], self.options.slots[0], "steered")
        in_grid = GridScores(self.design).workload(steered.key)  # the same judge and rubrics
        return replace(in_grid, judge_calls=RUBRICS_PER_ANSWER * self._reserved[partition])

    def judges(self, partition: str) -> Sequence[JudgeSettings]:
        return [self.design.cells[partition].judge]

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read(Edits.name, [partition], ("rollouts",)),
            Read("bank", [partition], RUBRIC_FILES),
            Read("judge_pilot", [WHOLE]),
        ]
