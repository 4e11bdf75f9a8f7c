"""Run a worker process on each of a machine's GPUs, which keeps its copy of the model loaded."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from concurrent import futures
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from typing import Any, Self

from eps_dagster.core import Progress, Warehouse, Workspace
from eps_dagster.errors import EpsError
from eps_dagster.execution.gpus import confinement, count_cores
from eps_dagster.execution.materialise import materialise
from eps_dagster.execution.services import RunServices
from eps_dagster.execution.worker_pool import Future, Task, WorkerLost
from eps_dagster.inference.judges import Judges
from eps_dagster.inference.model_host import ModelHost


def run_task(
    task: Task, workspace: Workspace, host: ModelHost, progress: Progress, run_id: str | None
) -> None:
    """Build a task's partitions. The study file is read anew, since a worker outlives edits."""
    study, store = workspace.find(task.study), workspace.store
    step = study.steps.get(task.asset)
    if step is None or not set(task.partitions) <= set(step.partitions()):
        raise EpsError(f"{study.file.path} changed while the study ran. Run it again.")
    judges = Judges(store.judge_folder, study.account, study.pins(store), host)
    services = RunServices(
        study, store, host, judges, Warehouse(), progress, force=task.force, run_id=run_id
    )
    for _ in materialise(study, step, task.partitions, services):
        pass


class GpuWorkers:
    """The workers of this pool start when they are first needed, and end with this process."""

    def __init__(self) -> None:
        self._root, self._devices, self._run_id = Path(), list[str](), ""
        self._latest: dict[int, _Call] = {}  # by the worker's place among the devices

    def on(self, root: Path, devices: Sequence[str], run_id: str) -> Self:
        if (root, list(devices)) != (self._root, self._devices):
            self.close()
        self._root, self._devices, self._run_id = root, list(devices), run_id
        return self

    def size(self) -> int:
        return len(self._devices)

    def submit(self, task: Task) -> Future:
        busy = {index for index, call in self._latest.items() if not call.done()}
        index = min(set(range(self.size())) - busy)
        device, latest = self._devices[index], self._latest.get(index)
        # The executor breaks as the sentinel closes, which is before `is_alive` turns false.
        if latest and not wait([latest.context.process.sentinel], timeout=0):
            context, executor = latest.context, latest.executor
        else:
            context = _Context()
            executor = futures.ProcessPoolExecutor(1, context, _set_up, (device, self.size()))
            # This runs after the kill at exit. Python 3.11's own hook would write, without the
            # lock, to a pipe that the broken executor is closing.
            threading._register_atexit(executor.shutdown)  # type: ignore[attr-defined]
        future = executor.submit(_work, task, self._root, self._run_id, device)
        self._latest[index] = _Call(device, context, executor, future)
        return self._latest[index]

    def close(self) -> None:
        while self._latest:
            self._latest.popitem()[1].cancel()


class _Context(SpawnContext):  # CUDA does not survive a fork
    """This keeps an executor's one process, which the executor can neither kill nor report on."""

    def Process(self, **options: Any) -> SpawnProcess:  # type: ignore[override]
        # An exit would wait for the worker. The hook prevents that in a main process, and
        # `daemon` in one that multiprocessing started, such as a run launched from the UI.
        self.process = SpawnProcess(daemon=True, **options)
        threading._register_atexit(self.process.kill)  # type: ignore[attr-defined]
        return self.process


@dataclass(frozen=True)
class _Call:
    device: str
    context: _Context
    executor: futures.Executor
    future: futures.Future[None]

    def done(self) -> bool:
        return self.future.done()

    def exception(self) -> BaseException | None:
        if not isinstance(error := self.future.exception(), futures.BrokenExecutor):
            return error
        self.executor.shutdown()  # which reaps the process
        status = self.context.process.exitcode
        return WorkerLost(f"The worker on {self.device} died, with status {status}.")

    def cancel(self) -> None:
        self.context.process.kill()
        self.executor.shutdown()


class _Warnings(Progress):
    def show(self, message: str, level: int) -> None:
        print(f"Warning: {message}", file=sys.stderr)


_HOST, _WARNINGS = ModelHost(), _Warnings()  # a worker keeps these from task to task


def _set_up(device: str, workers: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.update(confinement(device))
    os.environ.setdefault("OMP_NUM_THREADS", str(max(count_cores() // workers, 1)))


def _work(task: Task, root: Path, run_id: str, device: str) -> None:
    try:
        run_task(task, Workspace(root), _HOST, _WARNINGS, run_id)
    except (EpsError, OSError):
        raise
    except Exception:  # one that cannot be unpickled would read as the worker's death
        raise RuntimeError(f"The worker on {device} failed.\n{traceback.format_exc()}") from None


def _exit_with_parent() -> None:
    """Without this, a killed run would leave its GPUs full and its partitions locked."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
