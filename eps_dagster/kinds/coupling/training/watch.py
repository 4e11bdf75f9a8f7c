"""A trainer callback reports the loss, stops on a non-finite one, and marks whole checkpoints."""

import math
import shutil
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

from eps_dagster.kinds.coupling.training.plan import Listener

_MARKER = "complete"


def last_checkpoint(folder: Path) -> Path | None:
    """Return the last one that is marked complete, since a kill can leave one half written."""
    complete = (marker.parent for marker in folder.glob(f"checkpoint-*/{_MARKER}"))
    return max(complete, key=step_of, default=None)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


class LossCallback(TrainerCallback):
    def __init__(self, listener: Listener) -> None:
        self._listener, self.has_diverged = listener, False

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step >= state.max_steps:
            control.should_save = False  # the result is about to be written

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        logs = given["logs"]
        if "loss" not in logs:
            return
        # Both are over all processes, which therefore stop together.
        if not (math.isfinite(logs["loss"]) and math.isfinite(logs["grad_norm"])):
            self.has_diverged = control.should_training_stop = True
            control.should_save = False
        if state.is_world_process_zero:
            self._listener(state.global_step, state.max_steps, logs["loss"])

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        PartialState().wait_for_everyone()
        if state.is_world_process_zero:
            newest = Path(args.output_dir, f"checkpoint-{state.global_step}")
            (newest / _MARKER).touch()
            for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
                shutil.rmtree(older)
