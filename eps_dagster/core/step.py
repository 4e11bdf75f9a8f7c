"""A step says what an asset reads, which settings matter and how to compute it. No more."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from eps_dagster.core.gates import Gate
from eps_dagster.core.job import Input, Job
from eps_dagster.core.workload import Workload
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.objects import Payload
from eps_dagster.store.shard import Row

if TYPE_CHECKING:
    from eps_dagster.execution.services import Services
    from eps_dagster.inputs.models import Pins

WHOLE = "all"  # the one partition of an unpartitioned asset


@dataclass(frozen=True)
class Read:
    """Files of some partitions of an asset. With no files, their gates must still have passed."""

    asset: str
    partitions: Sequence[str]
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Output:
    """A declared table may be given as rows, and is stored empty if it is left out."""

    files: Mapping[str, Payload | list[Row]] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)  # recorded and shown, never hashed
    empty_reason: str | None = None
    retry_reason: str | None = None
    labels: tuple[str, ...] = ()  # under which other builds can find these files


Outputs = Generator[tuple[Job, Output], None, None]


class Step(ABC):
    """The docstring of a subclass describes its asset in the Dagster UI."""

    name: str
    version = 1  # raise it whenever the same inputs would give different content
    tables: Mapping[str, pa.Schema] = {}
    icons: tuple[str, ...] = ()
    is_partitioned = True
    uses_device = False
    takes_all_devices = False  # of its machine, for each partition, so none is built beside it
    spends = False  # GPU time or dollars, so that nothing but a user's own launch may start it
    judged_asset: str | None = None  # the rollouts that its judge calls are about
    reads_any_of: tuple[str, ...] = ()  # the assets that `further_reads` may name

    @property
    def description(self) -> str:
        return " ".join((self.__doc__ or "").split())

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        """The studies and assets that the study file has `peer_reads` look at."""
        return ()

    def partitions(self) -> Sequence[str]:
        return (WHOLE,)

    def reads(self, partition: str) -> Sequence[Read]:
        return ()

    def further_reads(self, job: Job) -> Sequence[Read]:
        """Inputs that only the content of the first ones can name, such as donor cells."""
        return ()

    def peer_reads(self, job: Job) -> Sequence[Input]:
        """Other studies' partitions, taken as they now are. This study never builds them."""
        return ()

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        """Everything but the inputs that can change the content, as JSON values."""
        return {}

    def gates(self) -> Sequence[Gate[Any]]:
        return ()

    def may_reuse(self, earlier: Manifest) -> bool:
        """Whether another build with the same fingerprint can stand in for this step's own."""
        return True

    def workload(self, partition: str) -> Workload:
        return Workload()

    def workloads(self) -> list[Workload]:
        return [self.workload(partition) for partition in self.partitions()]

    def expendable(self, partition: str) -> Sequence[str]:
        """Files to delete once all that reads them is done. They are rebuilt if needed again."""
        return ()

    def exports(self, partition: str) -> Mapping[str, str]:
        """Files to copy to the study's results folder, with their paths there."""
        return {}

    @abstractmethod
    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        """Give each partition as it completes. One left out is waiting for a provider's batch."""


class SimpleStep(Step):
    """A step whose partitions gain nothing from being built together."""

    @abstractmethod
    def build(self, job: Job, services: Services) -> Output: ...

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        for job in jobs:
            yield job, self.build(job, services)
