"""Compute partitions that need no model on the spare cores, before the run comes to them.

A worker stores a partition's files and hands back its manifest, but commits nothing. The run does,
under its own locks and in its own order. What a worker failed at, the run builds itself, so every
error is raised where it would be without workers.
"""

import json
import os
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from eps_dagster.core import BuildStatus, Job, Node, Progress, Study, Workspace
from eps_dagster.core.gates import gate_settings
from eps_dagster.errors import InputError
from eps_dagster.execution.gpus import confinement, count_cores
from eps_dagster.names import CPU_WORKERS_VARIABLE
from eps_dagster.store.manifest import Manifest, Recipe

# A worker takes seconds to start, which only a large study on a large machine earns back.
MIN_PARTITIONS, MIN_CORES, MAX_WORKERS = 100, 4, 16
BYTES_PER_WORKER = 6e9  # a cell's answer states in double precision, and room for the run itself
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def count_cpu_workers(partitions: int) -> int:
    """Return how many workers would serve a run with so many partitions for them."""
    if given := os.environ.get(CPU_WORKERS_VARIABLE, "").strip():
        if not given.isdecimal():
            raise InputError(f"{CPU_WORKERS_VARIABLE}: {given!r} is no number of processes.")
        return int(given)
    if partitions < MIN_PARTITIONS or (cores := count_cores()) < MIN_CORES:
        return 0
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(cores - 2, int(memory / BYTES_PER_WORKER), MAX_WORKERS)


class Ahead:
    """It does nothing until it is told what to `expect`."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._threads: ThreadPoolExecutor | None = None  # each talks to one worker
        self._workers: dict[int, subprocess.Popen[str]] = {}  # by thread
        self._starting = threading.Lock()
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
        if not self._threads:
            if not (workers := count_cpu_workers(len(due))):
                return
            self._threads = ThreadPoolExecutor(workers)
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
        if node not in self._sent or not (reply := self._sent.pop(node).result()):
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
        with self._starting:
            threads, self._threads = self._threads, None
            for worker in self._workers.values():
                worker.kill()
        if threads:
            threads.shutdown(cancel_futures=True)
        while self._workers:
            self._workers.popitem()[1].communicate()
        self._sent, self._awaited, self._readers = {}, {}, {}

    def _send_if_ready(self, node: Node) -> None:
        if self._threads and not self._awaited[node]:
            self._sent[node] = self._threads.submit(self._ask, node)

    def _ask(self, node: Node) -> Any:
        """A worker that has died is not replaced, since memory may have run out."""
        with suppress(OSError, ValueError):
            with self._starting:
                if not self._threads:
                    return None
                if (thread := threading.get_ident()) not in self._workers:
                    self._workers[thread] = self._start()
                worker = self._workers[thread]
            assert worker.stdin and worker.stdout
            os.write(worker.stdin.fileno(), f"{json.dumps(node)}\n".encode())
            return json.loads(worker.stdout.readline())
        return None

    def _start(self) -> subprocess.Popen[str]:
        # Not by `multiprocessing`, which would run the script that called `run_study` again.
        command = [sys.executable, "-P", "-m", "eps_dagster.execution.ahead_worker"]
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.Popen(
            [*command, str(Workspace.current().root), self._study.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | paths | _ONE_THREAD | confinement("cpu"),
            process_group=0,  # the run hears Ctrl-C, and ends its workers
        )
