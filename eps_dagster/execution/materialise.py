"""Bring partitions of one asset up to date: guard, reuse, build, check the gates, commit."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from typing import Literal

import pyarrow as pa

from eps_dagster.core import Job, Output, Step, Study
from eps_dagster.core.build_status import BuildStatus, Halt, Node, awaited_nodes
from eps_dagster.core.exports import sync_exports
from eps_dagster.core.gates import gate_settings
from eps_dagster.core.tables import without_unused
from eps_dagster.errors import EpsError, Halted
from eps_dagster.execution.ahead import Ahead
from eps_dagster.execution.expendable import drop_consumed_files, mark_dropped_inputs_due
from eps_dagster.execution.services import RunServices
from eps_dagster.execution.worker_pool import Task, WorkerPool, distribute
from eps_dagster.store import Store
from eps_dagster.store.locks import building, exclusive_lock, partitions_locked
from eps_dagster.store.manifest import Manifest, Origin, Recipe

RECORDED_PACKAGES = ("eps-dagster", "torch", "transformers", "numpy", "scipy", "duckdb")
MAX_HALTS_SHOWN = 5


@dataclass(frozen=True)
class Commit:
    manifest: Manifest
    how: Literal["unchanged", "reused", "computed"]


def materialise(
    study: Study,
    step: Step,
    partitions: Sequence[str],
    services: RunServices,
    find_pool: Callable[[], WorkerPool | None] = lambda: None,
    ahead: Ahead | None = None,
) -> Generator[Commit, None, None]:
    """Give each partition as soon as it is committed, the finished ones first.

    A partition is built only on current inputs whose gates have passed, however the launch was
    made. The others are left alone, and named in an error once the rest is done.
    """
    with building(services.store), ExitStack() as locks:
        wait = partial(services.progress.warn, f"Waiting for another run of {study.name}.")
        locks.enter_context(
            partitions_locked(services.store, study.name, step.name, partitions, wait)
        )
        ahead = ahead or Ahead(study)
        commits = _materialise(study, step, partitions, services, find_pool, ahead, locks.close)
        try:
            with closing(commits):
                for commit in commits:
                    ahead.committed(Node(step.name, commit.manifest.partition))
                    yield commit
        finally:
            _sync_exports(BuildStatus(study, services.store, services.pins), step)


def _sync_exports(builds: BuildStatus, step: Step) -> None:
    """It examines the whole study, which a study's first run can mostly do without."""
    folder = builds.store.results_folder(builds.study.name)
    if folder.exists() or any(map(step.exports, step.partitions())):
        sync_exports(builds)


def _materialise(
    study: Study,
    step: Step,
    partitions: Sequence[str],
    services: RunServices,
    find_pool: Callable[[], WorkerPool | None],
    ahead: Ahead,
    release_locks: Callable[[], None],
) -> Generator[Commit, None, None]:
    store = services.store
    study.declare(store)
    builds = BuildStatus(study, store, services.pins)
    nodes = [Node(step.name, key) for key in partitions]
    if mark_dropped_inputs_due(builds, nodes, nodes if services.force else ()):
        builds = BuildStatus(study, store, services.pins)
    if step.spends:  # which may take hours, and old figures must not pass for current meanwhile
        _sync_exports(builds, step)
    halts: list[Halt] = []
    outdated: list[Node] = []
    recipes: dict[Job, Recipe] = {}

    def publish(manifest: Manifest, *, is_new: bool) -> Manifest:
        store.commit(manifest, manifest.labels if is_new else ())
        if step.name == study.summary_asset:
            store.add_to_history(manifest)
        return manifest

    for node in nodes:
        status = builds.status(node)
        if status.state == "blocked":
            halts.extend(status.halts)
        elif not builds.can_build(node):
            outdated.append(node)
        else:
            assert status.job and status.recipe
            if not status.manifest or status.manifest.retry_reason or services.force:
                recipes[status.job] = status.recipe
            elif status.state == "reusable":
                manifest = _with_gate_results(status.manifest, study, step, status.job)
                publish(manifest, is_new=False)
                halts.extend(_halts(manifest))
                yield Commit(manifest, "reused")
            else:
                halts.extend(status.halts)
                yield Commit(status.manifest, "unchanged")

    left = [job.partition for job in recipes]
    if pool := find_pool() if recipes else None:
        release_locks()  # each worker takes its own
        task = Task(study.name, step.name, left[:], services.force)
        built = distribute(pool, task, step, store, services.progress)
    else:
        built = (publish(new, is_new=True) for new in _build(study, step, recipes, services, ahead))
    with closing(built):
        for manifest in built:
            left.remove(manifest.partition)
            halts.extend(_halts(manifest))
            yield Commit(manifest, "computed")
            if step.uses_device and _halts(manifest):
                break  # the same fault would spoil the rest
            if _frees_files(study, manifest):
                drop_consumed_files(study, store, services.pins)
        else:
            if not pool:
                _note_awaited(study, step, store, partitions, left)

    if halts:
        raise halted(halts)
    if outdated:
        needed = next(n for n in builds.with_ancestors(outdated) if not builds.is_settled(n))
        raise EpsError(
            f"{study.name}/{step.name} needs {needed}, which is not up to date. Materialise "
            f"that first, or run `eps run {study.name} --asset {step.name}`."
        )


def _halts(manifest: Manifest) -> list[Halt]:
    node = Node(manifest.asset, manifest.partition)
    return [Halt(node, verdict) for verdict in manifest.verdicts if verdict.halts]


def _frees_files(study: Study, manifest: Manifest) -> bool:
    parents = (parent for parent in manifest.parents if parent.study is None)
    return any(study.steps[parent.asset].expendable(parent.partition) for parent in parents)


def _note_awaited(
    study: Study, step: Step, store: Store, launched: Sequence[str], waiting: Sequence[str]
) -> None:
    finished, left = ({Node(step.name, key) for key in keys} for keys in (launched, waiting))
    with exclusive_lock(store, "awaited"):
        before = awaited_nodes(study, store)
        if (after := (before - finished) | left) != before:
            store.write_note(study.name, "awaited", sorted(after))


def _build(
    study: Study, step: Step, recipes: Mapping[Job, Recipe], services: RunServices, ahead: Ahead
) -> Iterator[Manifest]:
    def manifests() -> Generator[Manifest, None, None]:
        own = {}
        for job, recipe in recipes.items():
            if taken := ahead.take(Node(step.name, job.partition), job, recipe, services.progress):
                origin = taken.origin.model_copy(update={"run_id": services.run_id})
                yield Manifest.model_validate(taken.model_dump() | {"origin": origin})
            else:
                own[job] = recipe
        if own:
            yield from compute(study, step, own, services)

    if (left := len(recipes)) and step.spends:
        services.budget.check_cost_limit()
    with closing(manifests()) as built:
        for manifest in built:
            yield manifest
            if step.spends and (left := left - 1):
                services.budget.check_cost_limit(manifest)


def compute(
    study: Study, step: Step, recipes: Mapping[Job, Recipe], services: RunServices
) -> Iterator[Manifest]:
    """Build the jobs, store their files and check their gates, but commit nothing."""
    started = time.perf_counter()
    with closing(step.build_all(list(recipes), services)) as outputs:
        for job, output in outputs:
            seconds, started = time.perf_counter() - started, time.perf_counter()
            manifest = _stored(output, study, step, recipes[job], services, seconds)
            yield _with_gate_results(manifest, study, step, job)


def halted(halts: Sequence[Halt]) -> Halted:
    lines = list(dict.fromkeys(map(str, halts)))
    if len(lines) > MAX_HALTS_SHOWN:
        lines[MAX_HALTS_SHOWN:] = [f"And {len(lines) - MAX_HALTS_SHOWN} more."]
    return Halted("\n".join(lines))


def _stored(
    output: Output, study: Study, step: Step, recipe: Recipe, services: RunServices, seconds: float
) -> Manifest:
    files = {}
    for name, payload in {**{name: [] for name in step.tables}, **output.files}.items():
        if isinstance(payload, list):
            payload = pa.Table.from_pylist(payload, step.tables[name])
        elif isinstance(payload, pa.Table) and name in step.tables:
            payload = payload.select(step.tables[name].names).cast(step.tables[name])
        if isinstance(payload, pa.Table):
            payload = without_unused(payload)
        files[name] = services.store.put(name, payload)
    return Manifest(
        study=study.name,
        asset=step.name,
        partition=recipe.partition,
        recipe=recipe,
        parents=(),
        files=files,
        gate_settings={},
        verdicts=(),
        origin=Origin(
            study=study.name,
            created_at=datetime.now(UTC).isoformat(timespec="microseconds"),
            run_id=services.run_id,
            seconds=round(seconds, 3),
            packages=_package_versions(),
        ),
        details=dict(output.details),
        labels=(recipe.fingerprint, *output.labels),
        empty_reason=output.empty_reason,
        retry_reason=output.retry_reason,
    )


def _with_gate_results(manifest: Manifest, study: Study, step: Step, job: Job) -> Manifest:
    """Return a manifest of the same files with this study's name, inputs and gate results."""
    shard, gates = job.store.shard(manifest), step.gates()
    own = {
        "study": study.name,
        "parents": job.parents(),
        "gate_settings": gate_settings(gates),
        "verdicts": tuple(gate.check(shard, job) for gate in gates),
    }
    return Manifest.model_validate(manifest.model_dump() | own)


@cache
def _package_versions() -> dict[str, str]:
    return {package: version(package) for package in RECORDED_PACKAGES}
