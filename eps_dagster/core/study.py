"""What a kind of study has to offer the platform."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar

import pyarrow as pa
from pydantic import BaseModel, Field

from eps_dagster.core.step import Step
from eps_dagster.inputs.models import Model, ModelSettings, Pins, SamplingSettings
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.judge.settings import AnthropicSettings, JudgeSettings
from eps_dagster.names import PILOT_SUFFIX
from eps_dagster.settings import Settings
from eps_dagster.store.store import Store

StudyName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=64)]
Columns = Collection[str] | type[BaseModel]  # of a table, or the fields of a JSON file


class FenceSettings(Settings):
    """Multiples of the hours, disk and dollars that `eps run --pilot` projected."""

    warn_at: float = Field(2, gt=0)
    stop_at: float = Field(3, gt=0)


class CommonSettings(Settings):
    kind: str
    name: StudyName
    description: str | None = None
    model: ModelSettings
    fence: FenceSettings = FenceSettings()


class StudySettings(CommonSettings):
    """Of a study that generates answers."""

    sampling: SamplingSettings = SamplingSettings()


@dataclass(frozen=True)
class Report:
    """A study's headline results, as text for a terminal."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


class Study(ABC):
    """Making one reads the user's files and nothing else: no model, no network, no store.

    A pilot is the same study on a small slice, under a name of its own. Its rollouts and
    judgements are among those of the whole, which therefore reuses them.
    """

    kind: ClassVar[str]
    summary_asset: ClassVar[str]  # each of whose versions is a version of the study
    tables: ClassVar[Mapping[str, Mapping[str, pa.Schema]]]  # by asset, for views of an empty store

    def __init__(self, file: StudyFile, settings: CommonSettings, *, is_pilot: bool) -> None:
        self.file, self.is_pilot, self.description = file, is_pilot, settings.description
        self.model, self.sampling, self.fence = settings.model, SamplingSettings(), settings.fence
        if isinstance(settings, StudySettings):
            self.sampling = settings.sampling
        self.account = settings.name  # a pilot shares the study's revision and budget
        self.pilot_name = settings.name + PILOT_SUFFIX
        self.name = self.pilot_name if is_pilot else settings.name

    @cached_property
    def steps(self) -> dict[str, Step]:
        return {step.name: step for step in self.make_steps()}

    @cached_property
    def judges(self) -> list[JudgeSettings]:
        workloads = (workload for step in self.steps.values() for workload in step.workloads())
        return list(dict.fromkeys(workload.judge for workload in workloads if workload.judge))

    @property
    def provider_judges(self) -> list[AnthropicSettings]:
        return [judge for judge in self.judges if isinstance(judge, AnthropicSettings)]

    @property
    def relaxed_gates(self) -> list[str]:
        gates = (gate for step in self.steps.values() for gate in step.gates())
        return sorted({gate.name for gate in gates if gate.settings.is_relaxed})

    def pins(self, store: Store, *, hold: bool = True) -> Pins:
        return Pins(store, self.account, self.file.path.parent, hold=hold)

    def disk_bytes(self, left: Collection[tuple[str, str]], model: Model | None) -> int:
        """The most that these assets' partitions will take at once, beside rollouts and states.
        There is no model if it is out of reach."""
        return 0

    def source_files(self) -> Sequence[Path]:
        """The study file, and those that a copy of it needs."""
        return [self.file.path]

    def source_columns(self) -> Mapping[Path, Columns]:
        """What is read of each of those files that may hold more. Nothing else is published."""
        return {}

    def declare(self, store: Store) -> None:
        """Take cells, arms and figures that have left the study file out of its results."""
        store.retain(self.name, {name: step.partitions() for name, step in self.steps.items()})

    @abstractmethod
    def make_steps(self) -> Sequence[Step]:
        """In the order of building: each after its inputs, and the model's work early."""

    @abstractmethod
    def counts(self) -> Mapping[str, int]:
        """The size of the design, before any exclusion."""

    @abstractmethod
    def warnings(self) -> Sequence[str]:
        """Weaknesses of the design that are known before anything runs."""

    @abstractmethod
    def report(self, store: Store) -> Report:
        """Of a study that is up to date."""
