"""The base of the steps that ask the model about stories."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster.extend import Job, Output, Outputs, Pins, Row, Services
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.reader import Reader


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
