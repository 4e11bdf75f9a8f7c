"""Accelerate launches this once for each process. Its argument is a plan, as a JSON file."""

import json
import sys
from pathlib import Path

import torch.distributed

from eps_dagster.kinds.coupling.training.launch import PROGRESS
from eps_dagster.kinds.coupling.training.plan import Plan
from eps_dagster.kinds.coupling.training.stage import train


def _report(step: int, total: int, loss: float) -> None:
    """Raise once the launcher has gone with its end of the pipe, so no orphan keeps the GPUs."""
    print(f"\n{PROGRESS} {step} {total} {loss}", flush=True)


if __name__ == "__main__":
    train(Plan(**json.loads(Path(sys.argv[1]).read_bytes())), _report)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
