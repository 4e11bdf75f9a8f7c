"""The `invariance_comparison` asset."""

from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster.core.job import Input, Job
from eps_dagster.core.step import WHOLE, Output, Read, SimpleStep
from eps_dagster.core.summary import finished_results
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.invariance.comparison import EFFECTS, SUMMARY, compare
from eps_dagster.kinds.invariance.steps.base import InvarianceStep, shown_as


class Comparisons(InvarianceStep, SimpleStep):
    """This study against each one that `compare_with` names, on their held-out stories."""

    name = "invariance_comparison"
    version = 2
    tables = shown_as("comparison", "models")

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        return [(other, SUMMARY) for other in self.partitions()]

    def partitions(self) -> Sequence[str]:
        return self.options.compare_with

    def reads(self, partition: str) -> Sequence[Read]:
        keys = dict.fromkeys(EFFECTS, self.design.held_out) | {SUMMARY: [WHOLE]}
        return [Read(asset, keys[asset], files) for asset, files in EFFECTS.items()]

    def peer_reads(self, job: Job) -> Sequence[Input]:
        theirs = finished_results(job.store, job.partition, EFFECTS, SUMMARY)
        return [(each, EFFECTS[each.asset]) for each in theirs]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.options.stats.model_dump()

    def build(self, job: Job, services: Services) -> Output:
        if (other := job.partition) not in job.peers:
            reason = f"{other} is no finished invariance study"
            services.progress.warn(f"compare_with: {reason}.")
            return Output(empty_reason=reason)
        found, named = compare(job, job.peers[other], self.options.stats), {"other_study": other}
        return Output(
            {
                "comparison": [named | row for row in found.contrasts],
                "models": [named | row for row in found.models],
            },
            {"warnings": found.warnings},
        )
