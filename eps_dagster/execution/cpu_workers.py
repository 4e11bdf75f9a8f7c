"""A pool of worker processes computes partitions on the cores that a run has to spare."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from heapq import heappop, heappush
from itertools import count
from pathlib import Path
from typing import Any

from eps_dagster.core import Node, Workspace
from eps_dagster.errors import InputError
from eps_dagster.execution.gpus import confinement, count_cores
from eps_dagster.names import CPU_WORKERS_VARIABLE

# A worker takes seconds to start, which only a large study on a large machine earns back.
MIN_PARTITIONS, MIN_CORES, MAX_WORKERS = 100, 4, 16
BYTES_PER_WORKER = 6e9  # a cell's answer states in double precision, and room for the run itself
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # of cgroups v2 and v1
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def count_cpu_workers(partitions: int) -> int:
    """Return how many workers would serve a run with so many partitions for them."""
    if given := os.environ.get(CPU_WORKERS_VARIABLE, "").strip():
        if not given.isdecimal():
            raise InputError(f"{CPU_WORKERS_VARIABLE}: {given!r} is no number of processes.")
        return int(given)
    if partitions < MIN_PARTITIONS or (cores := count_cores()) < MIN_CORES:
        return 0
    return min(cores - 2, int(_memory_bytes() / BYTES_PER_WORKER), MAX_WORKERS)


def _memory_bytes() -> int:
    """Return the machine's memory, or the less that a container or a Slurm job is allowed."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents) if controller in _LIMIT_FILES else ():
            file = CGROUP_ROOT / controller / group / _LIMIT_FILES[controller]
            with suppress(OSError, ValueError):  # a group without a limit says "max"
                limits.append(int(file.read_text()))
    return min(limits)


class CpuWorkers:
    """A worker starts with its first task. One that dies is not replaced, since memory may have run
    out. Its task's reply is None, as is every reply once no worker is left."""

    def __init__(self, study: str, size: int) -> None:
        # Not by `multiprocessing`, which would run the script that called `run_study` again.
        module = [sys.executable, "-P", "-m", "eps_dagster.execution.ahead_worker"]
        self._command = [*module, str(Workspace.current().root), study]
        self._changed = threading.Condition()  # guards all below
        self._queue: list[tuple[int, int, Node, Future[Any]]] = []  # a heap
        self._arrivals = count()
        self._processes: list[subprocess.Popen[str]] = []
        self._is_closed = False
        self.lost = 0
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def submit(self, node: Node, rank: int) -> Future[Any]:
        """The lowest rank goes first."""
        reply = Future[Any]()
        with self._changed:
            heappush(self._queue, (rank, next(self._arrivals), node, reply))
            self._give_up_if_all_are_lost()
            self._changed.notify()
        return reply

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for process in self._processes:
                with suppress(ProcessLookupError):  # with whatever its step has started
                    os.killpg(process.pid, signal.SIGKILL)
        for thread in self._threads:
            thread.join()
        while self._processes:
            self._processes.pop().communicate()

    def _serve(self) -> None:
        process = None
        while task := self._next_task():
            node, reply = task
            try:
                process = process or self._start()
                reply.set_result(self._ask(process, node))
            except Exception:  # the run builds it itself, and reports any fault of the step
                with self._changed:
                    self.lost += 1
                    self._give_up_if_all_are_lost()
                reply.set_result(None)
                return

    def _next_task(self) -> tuple[Node, Future[Any]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            return None if self._is_closed else heappop(self._queue)[2:]

    def _give_up_if_all_are_lost(self) -> None:
        while self._queue and self.lost == len(self._threads):
            self._queue.pop()[-1].set_result(None)

    def _ask(self, process: subprocess.Popen[str], node: Node) -> Any:
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), f"{json.dumps(node)}\n".encode())
        return json.loads(process.stdout.readline())

    def _start(self) -> subprocess.Popen[str]:
        # Imports ignore any other entry, such as a notebook's `Path`.
        paths = os.pathsep.join(path for path in sys.path if isinstance(path, str))
        with self._changed:
            if self._is_closed:
                raise ChildProcessError
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"PYTHONPATH": paths} | _ONE_THREAD | confinement("cpu"),
                process_group=0,  # the run hears Ctrl-C, and ends its workers
            )
            self._processes.append(process)
        return process
