"""A study is one study file, read: its settings, its design and its steps."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from eps_dagster.core.graph import Graph
from eps_dagster.core.step import WHOLE, Step
from eps_dagster.core.summary import read_stats
from eps_dagster.engine.conversation import Conversation
from eps_dagster.errors import InputError
from eps_dagster.inputs.data_files import DataFiles, used_columns
from eps_dagster.inputs.models import Model, ModelSettings, Pins, SamplingSettings
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.judge.interface import Rubric
from eps_dagster.judge.settings import JudgeSettings, PaidJudgeSettings
from eps_dagster.names import MAX_NAME_LENGTH, PILOT_SUFFIX
from eps_dagster.settings import Settings
from eps_dagster.store import Row, Store

StudyName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=MAX_NAME_LENGTH)
]
Columns = Collection[str] | type[BaseModel]  # of a table, or the fields of a JSON file
UNTRUSTED = "UNTRUSTED"  # a file that `eps import` leaves beside a study file


class FenceSettings(Settings):
    """The cost limits are multiples of the hours, disk and dollars that the pilot projected."""

    warn_at: float = Field(2, gt=0)
    stop_at: float = Field(3, gt=0)


class CommonSettings(Settings):
    kind: str
    name: StudyName
    description: str | None = None
    model: ModelSettings
    fence: FenceSettings = FenceSettings()


class StudySettings(CommonSettings):
    """A study that generates answers has these keys."""

    sampling: SamplingSettings = SamplingSettings()


@dataclass(frozen=True)
class Report:
    """A report holds a study's headline results, as text for a terminal."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


class Findings(NamedTuple):
    """These are whole sentences of plain text, for a reader who has not seen the manual.

    Attributes:
        found: Says what was found, and how large it is. A null says what it cannot rule out.
        untested: Says what could not be tested, and why.
        cautions: Says what should lower one's trust. Failed and relaxed gates are added to it.
    """

    found: Sequence[str] = ()
    untested: Sequence[str] = ()
    cautions: Sequence[str] = ()


class Study(ABC):
    """Making one reads the user's files and nothing else: no model, no network, no store.

    A pilot is the same study on a small slice, under a name of its own. Its rollouts and
    judgements are among those of the whole, which therefore reuses them.
    """

    def __init__(self, graph: Graph, file: StudyFile, settings: Any, *, is_pilot: bool) -> None:
        self.kind, self.summary_asset, self._graph = graph.name, graph.summary, graph
        self.file, self.settings, self.is_pilot = file, settings, is_pilot
        self.description: str | None = settings.description
        self.model: ModelSettings = settings.model
        self.fence: FenceSettings = settings.fence
        self.sampling: SamplingSettings = getattr(settings, "sampling", SamplingSettings())
        # The studies of one file, its pilot and its `models`, share their revisions and one budget.
        self.account: str = file.whole.values["name"] if file.whole else settings.name
        self.pilot_name: str = settings.name + PILOT_SUFFIX
        self.name: str = self.pilot_name if is_pilot else settings.name
        self.members: dict[str, Study] = {}  # by label, if it is the study of a file with `models`
        self.design = self.make_design()

    def make_design(self) -> Any:
        """Read the files that the study names, and return what the graph and the steps are given.
        That must have `settings`. A small kind can leave it to be the study itself."""
        return self

    @cached_property
    def steps(self) -> dict[str, Step]:
        return self._graph.steps(self.design, getattr(self.settings, "gates", None))

    @cached_property
    def judges(self) -> list[JudgeSettings]:
        workloads = (workload for step in self.steps.values() for workload in step.workloads())
        return list(dict.fromkeys(w.judge for w in workloads if w.judge and not w.checks_joint))

    @property
    def paid_judges(self) -> list[PaidJudgeSettings]:
        return [judge for judge in self.judges if isinstance(judge, PaidJudgeSettings)]

    @property
    def relaxed_gates(self) -> list[str]:
        gates = (gate for step in self.steps.values() for gate in step.gates())
        return sorted({gate.name for gate in gates if gate.settings.is_relaxed})

    def pins(self, store: Store, *, persist: bool = True) -> Pins:
        return Pins(store, self.account, self.file.path.parent, persist=persist)

    def disk_bytes(self, left: Collection[tuple[str, str]], model: Model | None) -> int:
        """Return the most that these partitions will take at once, beside rollouts and states.
        `model` is None if it is out of reach."""
        return 0

    def data_files(self) -> Collection[DataFiles]:
        """List the tables that the study file names, so that they are watched and published."""
        return ()

    def source_files(self) -> Sequence[Path]:
        """List the study file, and those that a copy of it needs."""
        return [self.file.path, *dict.fromkeys(e.local for e in self.data_files() if e.local)]

    def all_files(self) -> list[Path]:
        """List `source_files`, and the prompts and functions of the study's judges."""
        return [*self.source_files(), *(path for path, _ in self.file.named.values())]

    def rubrics(self) -> Sequence[tuple[Row, JudgeSettings, Rubric]]:
        """List each rubric, after its judge and the `cell`, `value` and `carrier` by which a table
        of labels may name it."""
        return ()

    def require_trusted(self, judge: JudgeSettings) -> None:
        if judge.needs_trust and (mark := self.file.path.with_name(UNTRUSTED)).exists():
            raise InputError(
                f"{self.name} came through `eps import`, and its judge {judge.name} would run its "
                f"code or send a key of yours. Read its files. To allow that, delete {mark}"
            )

    def require_one_model(self, command: str) -> None:
        if names := [member.name for member in self.members.values()]:
            raise InputError(
                f"{self.name} has `models`, and `eps {command}` takes one of them at a time. Give "
                f"it one of these in place of {self.name}: {', '.join(names)}."
            )

    def source_columns(self) -> Mapping[Path, Columns]:
        """Say what is read of each source file that may hold more. Nothing else is published."""
        return used_columns(self.data_files())

    def declare(self, store: Store) -> None:
        """Take cells, arms and figures that have left the study file out of its results."""
        if self.file.whole:
            store.write_note(self.settings.name, "account", self.account)
        store.retain(self.name, {name: step.partitions() for name, step in self.steps.items()})

    def stats(self, store: Store) -> Row:
        """Return the content of the study's `stats.json`, for its report."""
        summary = store.current(self.name, self.summary_asset, WHOLE)
        assert summary, "only a study that is up to date is reported"
        return read_stats(store.shard(summary))

    def counts(self) -> Mapping[str, int]:
        """Return the size of the design, before any exclusion."""
        return {}

    def typical_prompts(self) -> Sequence[Conversation]:
        """Return prompts like those that the model will read, whose lengths `eps plan` uses."""
        return ()

    def warnings(self) -> Sequence[str]:
        """Return the weaknesses of the design that are known before anything runs."""
        return ()

    @abstractmethod
    def report(self, store: Store) -> Report:
        """Return the headline results. It is called only for a study that is up to date."""

    def asked(self) -> str | None:
        """Return the study's question, from its settings and design alone."""
        return self.description

    def findings(self, store: Store) -> Findings:
        """Compute them from the tables. It is called only for a study that is up to date."""
        return Findings(self.report(store).notes)
