"""A process for each of a machine's cards, which keeps its own copy of the model loaded."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

from eps_dagster.core.progress import Progress
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.core.workspace import Workspace
from eps_dagster.errors import EpsError
from eps_dagster.execution.gpus import confine_to
from eps_dagster.execution.materialise import materialise
from eps_dagster.execution.services import Services
from eps_dagster.execution.worker_pool import Future, Task, WorkerLost
from eps_dagster.inference.judges import Judges
from eps_dagster.inference.model_host import ModelHost


def run_task(
    task: Task, workspace: Workspace, host: ModelHost, progress: Progress, run_id: str | None
) -> None:
    """What any worker does. It reads the study file anew, since it outlives edits to that."""
    study, store = workspace.find(task.study), workspace.store
    step = study.steps.get(task.asset)
    if step is None or not set(task.partitions) <= set(step.partitions()):
        raise EpsError(f"{study.file.path} changed while the study ran. Run it again.")
    judges = Judges(store.judge_folder, study.account, study.pins(store), host)
    services = Services(
        study, store, host, judges, Warehouse(), progress, force=task.force, run_id=run_id
    )
    for _ in materialise(study, step, task.partitions, services):
        pass


class GpuWorkers:
    """A crew. Its processes start when they are first needed, and end with this one."""

    def __init__(self) -> None:
        self._root, self._devices, self._run_id = Path(), list[str](), ""
        self._replicas: dict[int, _Replica] = {}

    def on(self, root: Path, devices: Sequence[str], run_id: str) -> Self:
        if (root, list(devices)) != (self._root, self._devices):
            self.close()
        self._root, self._devices, self._run_id = root, list(devices), run_id
        return self

    def size(self) -> int:
        return len(self._devices)

    def start(self, task: Task) -> Future:
        self._replicas = {i: each for i, each in self._replicas.items() if each.is_usable}
        busy = {index for index, each in self._replicas.items() if each.is_busy}
        index = min(set(range(self.size())) - busy)
        if index not in self._replicas:
            self._replicas[index] = _Replica(self._root, self._devices[index], self.size())
        return self._replicas[index].start(task, self._run_id)

    def close(self) -> None:
        while self._replicas:
            self._replicas.popitem()[1].cancel()


class _Replica:
    def __init__(self, root: Path, device: str, among: int) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(theirs, root, device, among), daemon=True
        )
        self._process.start()
        theirs.close()
        self._device, self.is_busy = device, False

    @property
    def is_usable(self) -> bool:
        """A dead one stays until its loss has been heard of."""
        return self.is_busy or self._process.is_alive()

    def start(self, task: Task, run_id: str) -> Future:
        self._pipe.send((task, run_id))
        self.is_busy = True
        return self

    def has_ended(self) -> bool:
        if not self._pipe.poll():
            return False
        self.is_busy = False
        try:
            failure = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            status = self._process.exitcode
            raise WorkerLost(f"The worker on {self._device} died, with status {status}.") from None
        if failure:
            raise failure
        return True

    def cancel(self) -> None:
        self._process.kill()
        self._process.join()
        self.is_busy = False


class _Warnings(Progress):
    def show(self, message: str, level: int) -> None:
        print(f"Warning: {message}", file=sys.stderr)


def _serve(pipe: Connection, root: Path, device: str, among: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    confine_to(device)
    os.environ.setdefault("OMP_NUM_THREADS", str(max((os.cpu_count() or 1) // among, 1)))
    host, progress = ModelHost(), _Warnings()
    while True:
        try:
            task, run_id = pipe.recv()
        except EOFError:
            return
        try:
            run_task(task, Workspace(root), host, progress, run_id)
            pipe.send(None)
        except (EpsError, OSError) as error:
            pipe.send(error)
        except Exception:
            pipe.send(RuntimeError(f"The worker on {device} failed.\n{traceback.format_exc()}"))


def _exit_with_parent() -> None:
    """Or a killed run would leave its cards full, and its partitions claimed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
