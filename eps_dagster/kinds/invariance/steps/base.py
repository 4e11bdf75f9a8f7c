"""What the steps of an invariance study share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import stored_schema
from eps_dagster.core.step import Output, Outputs, Step
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.invariance.design import Design
from eps_dagster.kinds.invariance.reader import Reader
from eps_dagster.store.shard import Row

STORIES, CANDIDATES, BASELINE = "invariance_stories", "invariance_candidates", "invariance_baseline"
SEARCH, POLICY, SELECTION = "invariance_search", "invariance_policy", "invariance_selection"
HELD_OUT, FINALISTS, CHECKS = "invariance_held_out", "invariance_finalists", "invariance_checks"
RATINGS, STATS = "invariance_ratings", "invariance_stats"


def shown_as(*names: str) -> dict[str, pa.Schema]:
    """Tables whose columns are declared by the views `invariance_<name>`."""
    return {name: stored_schema(f"invariance_{name}") for name in names}


class InvarianceStep(Step):
    icons: tuple[str, ...] = ("parquet",)

    def __init__(self, design: Design) -> None:
        self.design, self.options = design, design.settings


class ReadingStep(InvarianceStep):
    """The weights are loaded only for a prompt that no earlier build has read."""

    icons = ("pytorch", "parquet")
    uses_device = spends = True

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        model = pins.model(self.options.model)
        prompt = self.options.prompt.identity
        return model.readout_settings | {"chat": model.chat_identity, "prompt": prompt}

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        reader = Reader(self.options, services, self.version)
        for job in jobs:
            yield job, self.read(job, reader)

    @abstractmethod
    def read(self, job: Job, reader: Reader) -> Output: ...


def originals(baseline: Sequence[Row]) -> list[Row]:
    return [row for row in baseline if row["is_native"]]
