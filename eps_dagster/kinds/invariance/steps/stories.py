"""Build the `invariance_stories` asset."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.extend import InputError, Job, Output, Pins, Services
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.tables import SQL


class InvarianceStories(InvarianceStep):
    """Draw the fixed sample of each split, with its labels."""

    tables = SQL.schemas("invariance_stories")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        design, splits = self.design, [*self.design.excluded_splits(partition), partition]
        return {
            "data": [design.files[split].identity(pins) for split in splits],
            "sample": [design.limit(split) for split in splits],
            "policy": design.policy and design.policy.hash,
            **self.options.model_dump(include={"seed", "short_only", "drop_overlap"}),
        }

    def build(self, job: Job, services: Services) -> Output:
        stories, left_out = self.design.stories(job.partition, services)
        counted = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        if not stories:
            place = self.design.file.place("stories", job.partition)
            raise InputError(f"{place}: no story is left in {job.partition}: {counted}.")
        if left_out.keys() - {"not sampled"}:
            services.progress.warn(f"Rows left out of {job.partition}: {counted}.")
        return Output({"stories": [story._asdict() for story in stories]}, {"left_out": left_out})
