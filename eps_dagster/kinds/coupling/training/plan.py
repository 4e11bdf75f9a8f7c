"""A plan is all that the trainer is told, and an outcome all that it leaves. No torch is used."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

WEIGHTS, ADAPTER = "model.safetensors", "adapter_model.safetensors"
IGNORED = -100  # the label of a token that the loss leaves out

Listener = Callable[[int, int, float], None]  # hears the step, the steps in all, and the loss


@dataclass(frozen=True)
class Plan:
    objective: Literal["sft", "dpo"]
    model: str  # the folder of the weights to start from
    tokens: str  # an Arrow stream
    folder: str  # for checkpoints, and the result
    seed: int
    learning_rate: float
    epochs: int
    batch_size: int  # of one optimiser step, over all processes
    warmup: float = 0.0
    weight_decay: float = 0.0
    max_grad_norm: float = 1.0
    max_steps: int | None = None
    beta: float | None = None
    lora: dict[str, Any] | None = None  # arguments of peft's LoraConfig
    dtype: str = "float32"  # of the arithmetic. Weights are held and stored in float32.
    device: str = "cpu"
    processes: int = 1
    is_sharded: bool = False
    micro_batch_size: int = 4
    gradient_checkpointing: bool = False
    checkpoint_steps: int = 200

    @property
    def micro_batches(self) -> tuple[int, int]:
        """Return the size and the number of micro-batches that one process takes in one step."""
        own = self.batch_size // self.processes
        size = max(n for n in range(1, min(own, self.micro_batch_size) + 1) if own % n == 0)
        return size, own // size

    @property
    def result_folder(self) -> Path:
        return Path(self.folder, "result")

    @property
    def outcome_file(self) -> Path:
        return Path(self.folder, "outcome.json")


@dataclass(frozen=True)
class Outcome:
    """It is written last, so that it vouches for the result. A non-finite loss leaves no result."""

    losses: list[dict[str, Any]]
    share_changed: float | None  # of a sample of the trained weights
    resumed_from: int | None
    seconds: float  # of this attempt's steps alone
    device: str
    sharded_over: int  # the processes that each held a part of the weights, or 0

    def write(self, path: Path) -> None:
        scratch = path.with_suffix(".tmp")
        scratch.write_text(json.dumps(asdict(self)))
        scratch.replace(path)

    @classmethod
    def read(cls, path: Path) -> "Outcome":
        return cls(**json.loads(path.read_bytes()))
