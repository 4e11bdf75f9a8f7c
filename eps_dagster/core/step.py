"""A step computes one asset. It says which settings matter, and how to build a partition."""

import inspect
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Gate
from eps_dagster.core.job import InputFiles, Job
from eps_dagster.core.services import Services
from eps_dagster.core.workload import Workload
from eps_dagster.inputs.models import Pins
from eps_dagster.store import Manifest, Payload, Row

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


@dataclass(frozen=True)
class Wiring:
    """This is what the graph says of one asset, worked out for one study."""

    name: str
    partitions: Collection[str] | None
    reads: Callable[[str], Iterable[Read]]
    gates: Sequence[Gate[Any]]
    tables: Mapping[str, pa.Schema]
    earlier: Mapping[str, "Step"]
    declared_at: tuple[str, int]  # a file and a line


class Step:
    """A subclass overrides `build`, or `build_all` if its partitions gain from being built
    together. Its docstring describes its asset in the Dagster UI."""

    version = 1  # raise it whenever the same inputs would give different content
    tables: Mapping[str, pa.Schema] = {}  # the first is the one that Dagster previews
    pooled: tuple[str, ...] = ()  # its tables that SQL reads, with other assets', as `pooled.NAME`
    icons: tuple[str, ...] = ("parquet",)  # Dagster's kind tags
    uses_device = False
    takes_all_devices = False  # of its machine, for each partition, so none is built beside it
    spends = False  # GPU time or dollars, so that nothing but a user's own launch may start it
    judged_asset: str | None = None  # the rollouts that its judge calls are about
    reads_any_of: tuple[str, ...] = ()  # the assets that `further_reads` may name

    def __init__(self, design: Any, wiring: Wiring) -> None:
        self.design, self.options, self.wiring = design, design.settings, wiring
        self.name, self.tables, self.earlier = wiring.name, wiring.tables, wiring.earlier
        self.is_partitioned = wiring.partitions is not None
        self._partitions = list(wiring.partitions or [WHOLE])

    @property
    def description(self) -> str:
        """Return the class's docstring, or that of the nearest base that has one."""
        return " ".join((inspect.getdoc(type(self)) or "").split())

    @property
    def loads_model(self) -> bool:
        """An analysis that uses the device without a model overrides this."""
        return self.uses_device

    @property
    def can_build_ahead(self) -> bool:
        """Say whether another process may compute a partition early, on one core, and perhaps in
        vain. An asset of one partition is left to the run, where it has every core."""
        return self.is_partitioned and not (self.uses_device or self.spends)

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        """Name the studies and assets that the study file has `peer_reads` look at."""
        return ()

    def partitions(self) -> Sequence[str]:
        return self._partitions

    def reads(self, partition: str) -> Sequence[Read]:
        return list(self.wiring.reads(partition))

    def gates(self) -> Sequence[Gate[Any]]:
        return self.wiring.gates

    def further_reads(self, job: Job) -> Sequence[Read]:
        """Name the inputs that only the content of the declared ones can tell, such as donors."""
        return ()

    def peer_reads(self, job: Job) -> Sequence[InputFiles]:
        """Name other studies' partitions, taken as they now are. This study never builds them."""
        return ()

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        """Return everything but the inputs that can change the content, as JSON values."""
        return {}

    def may_reuse(self, earlier: Manifest) -> bool:
        """Say whether another build with the same fingerprint can stand in for this step's own."""
        return True

    def workload(self, partition: str) -> Workload:
        return Workload()

    def workloads(self) -> list[Workload]:
        return [self.workload(partition) for partition in self.partitions()]

    def expendable(self, partition: str) -> Sequence[str]:
        """Name files to delete once all their readers are done. They are rebuilt when needed."""
        return ()

    def exports(self, partition: str) -> Mapping[str, str]:
        """Map the files to copy to the study's results folder to their paths there."""
        return {}

    def build(self, job: Job, services: Services) -> Output:
        raise NotImplementedError(f"{type(self).__name__} must override `build` or `build_all`.")

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        """Yield each partition as it completes. One left out is waiting for a provider's batch."""
        for job in jobs:
            yield job, self.build(job, services)
