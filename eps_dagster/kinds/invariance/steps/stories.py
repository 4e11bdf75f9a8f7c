"""The `invariance_stories` asset."""

from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, SimpleStep
from eps_dagster.errors import InputError
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.invariance.steps.base import STORIES, InvarianceStep, shown_as


class Stories(InvarianceStep, SimpleStep):
    """The fixed sample of each split, with its labels."""

    name = STORIES
    tables = shown_as("stories")

    def partitions(self) -> Sequence[str]:
        return self.design.splits

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        design, splits = self.design, [*self.design.yields_to(partition), partition]
        return {
            "data": [design.files[split].identity(pins) for split in splits],
            "sample": [design.limit(split) for split in splits],
            "policy": design.policy and design.policy.hash,
            **self.options.model_dump(include={"seed", "short_only", "drop_overlap"}),
        }

    def build(self, job: Job, services: Services) -> Output:
        stories, left_out = self.design.stories(job.partition, services.pins)
        counted = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        if not stories:
            place = self.design.file.place("stories", job.partition)
            raise InputError(f"{place}: no story is left in {job.partition}: {counted}.")
        if left_out.keys() - {"not sampled"}:
            services.progress.warn(f"Rows left out of {job.partition}: {counted}.")
        return Output({"stories": [story._asdict() for story in stories]}, {"left_out": left_out})
