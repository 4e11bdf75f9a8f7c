"""Decide from fingerprints alone what is up to date, what is not, and why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from eps_dagster.core.gates import gate_settings
from eps_dagster.core.job import Job
from eps_dagster.core.step import Read, Step
from eps_dagster.core.study import Study
from eps_dagster.errors import EpsError
from eps_dagster.hashing import digest
from eps_dagster.inputs.models import Pins
from eps_dagster.store import Store
from eps_dagster.store.manifest import CheckResult, Manifest, Recipe

State = Literal[
    "done",  # committed for its present inputs and settings
    "reusable",  # the store has the files; only a new manifest is due
    "ready",  # must be computed, and can be
    "waiting",  # an input must be computed first
    "blocked",  # a gate upstream has failed
]

MAX_CAUSES_SHOWN = 3


class Node(NamedTuple):
    asset: str
    partition: str

    def __str__(self) -> str:
        return f"{self.asset}/{self.partition}"


Files = dict[Node, tuple[str, ...]]  # that a partition reads
# By partition, and then also by what its declared inputs hold. A run takes many statuses.
_READS: WeakKeyDictionary[Step, dict[tuple[str, str | None], Files]] = WeakKeyDictionary()


def all_nodes(study: Study) -> list[Node]:
    """List every partition, in the order of building."""
    return [Node(name, key) for name, step in study.steps.items() for key in step.partitions()]


def awaited_nodes(study: Study, store: Store) -> set[Node]:
    """Return the partitions that were launched, and left waiting for the judge's batches."""
    return {Node(*node) for node in store.read_note(study.name, "awaited") or ()}


@dataclass(frozen=True)
class Halt:
    node: Node
    verdict: CheckResult

    def __str__(self) -> str:
        return f"The {self.verdict.gate} gate failed on {self.node}: {self.verdict.message}"


@dataclass(frozen=True, eq=False)
class Status:
    state: State
    reason: str | None
    inputs: tuple[Node, ...]  # as far as they can be known yet
    halts: tuple[Halt, ...] = ()  # its own when done, and those upstream when blocked
    job: Job | None = None
    recipe: Recipe | None = None
    manifest: Manifest | None = None  # that holds the files, when done or reusable


class BuildStatus:
    """This is a snapshot of one study. Take a new one to see what has been committed since."""

    def __init__(self, study: Study, store: Store, pins: Pins | None = None) -> None:
        """Without `pins`, whatever is not pinned yet is looked up and not stored."""
        self.study, self.store = study, store
        self.pins = pins or study.pins(store, persist=False)
        self._statuses: dict[Node, Status] = {}
        self._settled: dict[Node, bool] = {}
        self._awaited = awaited_nodes(study, store)

    def status(self, node: Node) -> Status:
        if node not in self._statuses:
            self._statuses[node] = self._examine(self.study.steps[node.asset], node)
        return self._statuses[node]

    def why_out_of_date(self, node: Node) -> str | None:
        """Return None exactly when `eps plan` counts the partition done. For one that waits for an
        input, give the cause at the head of the chain."""
        if self.error:
            return "its model or its data is out of reach"
        status, cause = self.status(node), node
        if status.state == "done":
            return None
        while status.state == "waiting":
            cause = next(each for each in status.inputs if self.status(each).manifest is None)
            status = self.status(cause)
        return status.reason if cause == node else f"needs {cause} ({status.reason})"

    def why_study_out_of_date(self) -> str | None:
        """Name the first causes, or return None exactly when `eps plan` leaves nothing to do."""
        nodes = self.nodes()
        if self.error:
            return self.why_out_of_date(nodes[0])
        left = [node for node in nodes if self.status(node).state != "done"]
        causes: dict[str, str] = {}
        for node in left:
            status = self.status(node)
            if status.state == "blocked":
                causes.setdefault(str(status.reason), str(status.reason))
            elif status.state != "waiting":
                causes.setdefault(node.asset, f"{node.asset}: {status.reason}")
        shown = [*causes.values()]
        if len(shown) > MAX_CAUSES_SHOWN:
            shown[MAX_CAUSES_SHOWN:] = ["and more"]
        count = f"{len(left):,} of {len(nodes):,} partitions are not done"
        return f"{count} ({'; '.join(shown)})" if left else None

    def halts(self) -> list[Halt]:
        """List the gates that halt the study, on its present inputs and thresholds."""
        statuses = () if self.error else map(self.status, self.nodes())
        return [halt for status in statuses if status.state == "done" for halt in status.halts]

    @cached_property
    def error(self) -> EpsError | None:
        """Return what keeps the status from being known, such as a model that is out of reach."""
        try:
            self.pins.model(self.study.model)
            for node in self.nodes():
                self.status(node)
        except EpsError as error:
            return error
        return None

    def is_settled(self, node: Node) -> bool:
        """Say whether it is done, with all that it descends from. A reusable ancestor is not
        enough to build on: its gates have yet to be checked for this study."""
        if node not in self._settled:
            status = self.status(node)
            self._settled[node] = status.state == "done" and self.can_build(node)
        return self._settled[node]

    def has_work(self, node: Node) -> bool:
        return self.status(node).state != "done" or self.manifest(node).retry_reason is not None

    def can_build(self, node: Node) -> bool:
        status = self.status(node)
        return status.job is not None and all(map(self.is_settled, status.inputs))

    def nodes(self, asset: str | None = None) -> list[Node]:
        return [node for node in all_nodes(self.study) if asset in (None, node.asset)]

    def with_ancestors(self, targets: Iterable[Node]) -> list[Node]:
        found, queue = set(), list(targets)
        while queue:
            if (node := queue.pop()) not in found:
                found.add(node)
                queue.extend(self.status(node).inputs)
        return [node for node in self.nodes() if node in found]

    def _examine(self, step: Step, node: Node) -> Status:
        files = _files_read(step, node.partition)
        if obstacle := self._obstacle(tuple(files)):
            return obstacle
        current = self.store.current(self.study.name, *node)
        job = self._job(node, files, current)
        if step.reads_any_of:
            files = _files_read(step, node.partition, job)
            if obstacle := self._obstacle(tuple(files)):
                return obstacle
            job = self._job(node, files, current)
        settings = dict(step.settings(node.partition, self.pins))
        job = replace(job, settings=settings)
        job = job.with_peers(step.peer_reads(job))

        recipe = Recipe(
            step=f"{self.study.kind}/{step.name}",
            version=step.version,
            partition=node.partition,
            settings=settings,
            inputs=job.contents(),
        )
        state, reason, manifest = self._look_up(step, job.current, recipe)
        if node in self._awaited and (manifest is None or manifest.retry_reason):
            state, reason, manifest = "ready", "waiting for the judge's batch", None
        verdicts = manifest.verdicts if manifest and state == "done" else ()
        halts = tuple(Halt(node, verdict) for verdict in verdicts if verdict.halts)
        return Status(state, reason, tuple(files), halts, job, recipe, manifest)

    def _look_up(
        self, step: Step, current: Manifest | None, recipe: Recipe
    ) -> tuple[State, str | None, Manifest | None]:
        fault = current and self.pins.why_unsound(current)
        if current and not fault and current.recipe.fingerprint == recipe.fingerprint:
            if not self.store.is_intact(current):
                return "ready", "a stored file is missing or cut short", None
            if current.gate_settings != gate_settings(step.gates()):
                return "reusable", "gate settings changed", current
            if not self.store.has_lineage(current):
                return "reusable", "a version that it came from is lost", current
            return "done", current.retry_reason, current
        for earlier in self.store.labelled(recipe.fingerprint):
            if step.may_reuse(earlier) and not self.pins.why_unsound(earlier):
                return "reusable", f"already computed by {earlier.origin.study}", earlier
        if not current:
            return "ready", "never built", None
        return "ready", fault or _difference(current.recipe, recipe), None

    def _obstacle(self, inputs: tuple[Node, ...]) -> Status | None:
        statuses = {node: self.status(node) for node in inputs}
        halts = {str(halt): halt for status in statuses.values() for halt in status.halts}
        if halts:
            first = next(iter(halts.values()))
            reason = f"the {first.verdict.gate} gate failed on {first.node.asset}"
            return Status("blocked", reason, inputs, tuple(halts.values()))
        for node, status in statuses.items():
            if status.manifest is None:
                return Status("waiting", f"needs {node.asset}", inputs)
        return None

    def manifest(self, node: Node) -> Manifest:
        manifest = self.status(node).manifest
        assert manifest, "an input without files is an obstacle"
        return manifest

    def _job(self, node: Node, files: Files, current: Manifest | None) -> Job:
        inputs = [(self.manifest(parent), names) for parent, names in files.items()]
        return Job(self.store, node.partition, inputs, current)


def _files_read(step: Step, partition: str, declared: Job | None = None) -> Files:
    """With the job of the declared inputs, add those that only their content can tell."""
    known = _READS.setdefault(step, {})
    if (key := (partition, digest(declared.contents()) if declared else None)) not in known:
        further = step.further_reads(declared) if declared else ()
        known[key] = _files_by_node([*step.reads(partition), *further])
    return known[key]


def _files_by_node(reads: Sequence[Read]) -> Files:
    files: Files = {}
    for read in reads:
        for partition in read.partitions:
            node = Node(read.asset, partition)
            files[node] = tuple(sorted({*files.get(node, ()), *read.files}))
    return files


def _difference(old: Recipe, new: Recipe) -> str:
    if old.version != new.version:
        return "the step's code changed"
    before, after = old.settings | old.inputs, new.settings | new.inputs
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    return f"{', '.join(dict.fromkeys(name.partition('/')[0] for name in changed))} changed"
