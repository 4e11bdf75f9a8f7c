"""What accelerate launches, once for each process: `-m ...worker PLAN.json LAUNCHER_PID`."""

import json
import os
import sys
from pathlib import Path

import torch.distributed

from eps_dagster.coupling.training.launch import PROGRESS
from eps_dagster.coupling.training.plan import Plan
from eps_dagster.coupling.training.stage import train


def main(plan_file: str, launcher: str) -> None:
    def report(step: int, total: int, loss: float) -> None:
        os.kill(int(launcher), 0)  # raises once it is gone, so that no orphan keeps the cards
        print(f"\n{PROGRESS} {step} {total} {loss}", flush=True)

    train(Plan(**json.loads(Path(plan_file).read_bytes())), report)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
