"""Run a plan: in this process on a CPU, and otherwise through `accelerate launch`."""

import gc
import json
import os
import socket
import subprocess
import sys
from collections import deque
from dataclasses import asdict
from pathlib import Path

from eps_dagster.errors import EpsError
from eps_dagster.execution.gpus import confinement
from eps_dagster.kinds.coupling.training.plan import Listener, Outcome, Plan

PROGRESS = "eps-step"
WORKER = "eps_dagster.kinds.coupling.training.worker"
LOOPBACK = "127.0.0.1"
_FSDP = {
    "fsdp_version": 2,
    "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
    "fsdp_reshard_after_forward": True,
    "fsdp_state_dict_type": "SHARDED_STATE_DICT",  # of checkpoints; the result is gathered
    "fsdp_cpu_ram_efficient_loading": False,
}


def run(plan: Plan, listener: Listener) -> Outcome:
    """A plan whose folder already holds its outcome is not trained again."""
    Path(plan.folder).mkdir(parents=True, exist_ok=True)
    if not plan.outcome_file.exists():
        if plan.device == "cpu" and not plan.is_sharded:
            from eps_dagster.kinds.coupling.training.stage import train

            train(plan, listener)
            gc.collect()  # a trainer is full of cycles, and holds four copies of the weights
        else:
            _launch(plan, listener)
    return Outcome.read(plan.outcome_file)


def _launch(plan: Plan, listener: Listener) -> None:
    folder = Path(plan.folder)
    plan_file, config, log = (folder / n for n in ("plan.json", "accelerate.json", "train.log"))
    plan_file.write_text(json.dumps(asdict(plan)))
    config.write_text(json.dumps(_accelerate_config(plan)))  # in place of the user's own
    command = [sys.executable, "-P", "-m", "accelerate.commands.launch", f"--config_file={config}"]
    command += ["-m", WORKER, str(plan_file)]
    last_errors: deque[str] = deque(maxlen=3)
    with (
        log.open("a", buffering=1) as logged,
        subprocess.Popen(
            command,
            cwd=folder,
            env=_environment(plan),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        try:
            for line in filter(str.strip, process.stdout or ()):
                logged.write(line)
                if line.startswith(PROGRESS):
                    _, step, total, loss = line.split()[:4]
                    listener(int(step), int(total), float(loss))
                elif "Error: " in line and "ChildFailed" not in line:
                    last_errors.append(line.strip())
        except BaseException:
            process.terminate()
            raise
    if not plan.outcome_file.exists():
        advice = "The next run resumes it."
        if any("out of memory" in line for line in last_errors):
            advice = "Lower training.micro_batch_size, or raise training.processes."
        raise EpsError("\n".join([f"Training stopped; its log is {log}. {advice}", *last_errors]))


def _accelerate_config(plan: Plan) -> dict[str, object]:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    return {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "FSDP" if plan.is_sharded else "NO",
        "fsdp_config": _FSDP if plan.is_sharded else {},
        "mixed_precision": "bf16" if plan.dtype == "bfloat16" else "no",
        "num_processes": plan.processes,
        "main_process_ip": LOOPBACK,
        "main_process_port": port,
        "rdzv_backend": "static",
        "use_cpu": False,
    }


def _environment(plan: Plan) -> dict[str, str]:
    device = plan.device
    if device != "cpu":  # the trainer takes every GPU that it can see
        device = "cuda" if plan.is_sharded else f"cuda:{device.partition(':')[2] or 0}"
    return os.environ | {"HF_HUB_OFFLINE": "1"} | confinement(device)
