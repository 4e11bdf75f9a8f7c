"""A worker of `CpuWorkers` reads a partition from each line of its input, and answers in a line.
It ends with its input, and so with the run, however that ends."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from eps_dagster.core import BuildStatus, Node, Progress, Study, Warehouse, Workspace
from eps_dagster.errors import EpsError
from eps_dagster.execution.materialise import compute
from eps_dagster.execution.services import RunServices
from eps_dagster.inference.judges import Judges
from eps_dagster.inference.model_host import ModelHost
from eps_dagster.store.locks import building


class _Messages(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[str, int]] = []

    def show(self, message: str, level: int) -> None:
        self.messages.append((message, level))


class _WithoutDevice(RunServices):
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise EpsError("Only the run itself may use the device.")

    engine = transformers_model = free_device = unload_model = _refuse


def _build(study: Study, judges: Judges, node: Node) -> dict[str, Any] | None:
    store, step, progress = judges.pins.store, study.steps[node.asset], _Messages()
    services = _WithoutDevice(study, store, ModelHost(), judges, Warehouse(threads=1), progress)
    with building(store):
        builds = BuildStatus(study, store, judges.pins)
        status = builds.status(node)
        if not (step.can_build_ahead and status.state == "ready" and builds.can_build(node)):
            return None
        assert status.job and status.recipe
        (manifest,) = compute(study, step, {status.job: status.recipe}, services)
    return {"manifest": manifest.as_stored(), "messages": progress.messages}


def main(root: str, name: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a step prints is no reply
    os.register_at_fork(after_in_child=replies.close)  # or a step's child would hide our death
    workspace = Workspace(Path(root))
    study, store = workspace.find(name), workspace.store
    pins = study.pins(store, persist=False)
    judges = Judges(store.judge_folder, study.account, pins, ModelHost())
    for line in sys.stdin:
        reply = "null"
        with suppress(Exception):  # the run will meet the fault itself, and report it
            reply = json.dumps(_build(study, judges, Node(*json.loads(line))))
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    with suppress(EpsError, BrokenPipeError):  # the study file was broken, or the run has died
        main(*sys.argv[1:])
