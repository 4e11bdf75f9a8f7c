"""Compute partitions that need no model on the spare cores, before the run comes to them.

A worker stores a partition's files and hands back its manifest, but commits nothing. The run does,
under its own locks and in its own order. What a worker failed at, the run builds itself, so every
error is raised where it would be without workers.
"""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from eps_dagster.core import BuildStatus, Job, Node, Progress, Study
from eps_dagster.core.gates import gate_settings
from eps_dagster.execution.cpu_workers import CpuWorkers, count_cpu_workers
from eps_dagster.names import CPU_WORKERS_VARIABLE
from eps_dagster.store.manifest import Manifest, Recipe

WORKER_LOST = (
    "A worker process has died, so the run goes on with fewer. If memory ran out, set "
    f"{CPU_WORKERS_VARIABLE} to a smaller number."
)


class Ahead:
    """It does nothing until it is told what to `expect`."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._workers: CpuWorkers | None = None
        self._sent: dict[Node, Future[Any]] = {}
        self._awaited: dict[Node, set[Node]] = {}  # the inputs that each still lacks
        self._readers: dict[Node, list[Node]] = {}

    def expect(self, builds: BuildStatus, nodes: Iterable[Node]) -> None:
        """Start on those of these partitions whose inputs are settled, and on each of the others
        once its last input is committed."""
        steps, status = self._study.steps, builds.status
        due = [
            node
            for node in nodes
            if steps[node.asset].can_build_ahead
            and status(node).state in ("ready", "waiting")
            and status(node).inputs  # or the run would only wait for the workers to start
            and node not in self._sent
        ]
        if not self._workers:
            if not (size := count_cpu_workers(len(due))):
                return
            self._workers = CpuWorkers(self._study.name, size)
        self._awaited, self._readers = {}, defaultdict(list)
        for node in due:
            self._awaited[node] = {n for n in status(node).inputs if not builds.is_settled(n)}
            for parent in self._awaited[node]:
                self._readers[parent].append(node)
            self._send_if_ready(node)

    def committed(self, parent: Node) -> None:
        for node in self._readers.pop(parent, ()):
            self._awaited[node].remove(parent)
            self._send_if_ready(node)

    def take(self, node: Node, job: Job, recipe: Recipe, progress: Progress) -> Manifest | None:
        """Wait for a worker's manifest. Return None if there is none, or if it is not what this
        job would give, as after an edit to the study file."""
        reply = self._sent.pop(node).result() if node in self._sent else None
        if self._workers and self._workers.lost:
            progress.warn(WORKER_LOST)
        if not reply:
            return None
        manifest = Manifest.model_validate(reply["manifest"])
        if (
            manifest.recipe.fingerprint != recipe.fingerprint
            or [p.manifest for p in manifest.parents] != [p.manifest for p in job.parents()]
            or manifest.gate_settings != gate_settings(self._study.steps[node.asset].gates())
            or not job.store.is_intact(manifest)  # `eps prune` may have run in between
        ):
            return None
        for message, level in reply["messages"]:
            progress.show_once(message, level)
        return manifest

    def close(self) -> None:
        """End the workers. A later `expect` may start others."""
        if self._workers:
            self._workers.close()
        self._workers, self._sent, self._awaited, self._readers = None, {}, {}, {}

    def _send_if_ready(self, node: Node) -> None:
        """The earliest asset goes first, since the run and its GPU may be waiting for it."""
        if self._workers and not self._awaited[node]:
            self._sent[node] = self._workers.submit(node, list(self._study.steps).index(node.asset))
