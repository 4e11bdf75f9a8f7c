"""Accelerate launches this once for each process. Its argument is a plan, as a JSON file."""

import gc
import json
import sys
from pathlib import Path

from eps_dagster.kinds.coupling.training.launch import PROGRESS
from eps_dagster.kinds.coupling.training.plan import Plan


def _report(step: int, total: int, loss: float) -> None:
    """Raise once the launcher has gone with its end of the pipe, so no orphan keeps the GPUs."""
    print(f"\n{PROGRESS} {step} {total} {loss}", flush=True)


def main(plan_file: Path) -> None:
    """The libraries live for good, and collections would take a third of the time to load them."""
    gc.disable()
    import torch.distributed

    from eps_dagster.kinds.coupling.training.stage import train

    gc.freeze()
    gc.enable()
    train(Plan(**json.loads(plan_file.read_bytes())), _report)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
