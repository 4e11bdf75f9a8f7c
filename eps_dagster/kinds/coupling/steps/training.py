"""The assets that hold each stage's weights."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, Gate, GateSettings
from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import stored_schema
from eps_dagster.core.step import Output, Outputs, Read
from eps_dagster.core.workload import Workload
from eps_dagster.errors import InputError
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.coupling.checkpoints import SMALL_FILES, linked_folder, work_folder
from eps_dagster.kinds.coupling.design import Design
from eps_dagster.kinds.coupling.names import COUPLING, DPO, INSTRUCTION, LORA, WEIGHT_ASSETS
from eps_dagster.kinds.coupling.settings import DpoStage, LoraStage
from eps_dagster.kinds.coupling.steps.base import CHECKS, CouplingStep
from eps_dagster.kinds.coupling.steps.questions import require_extra
from eps_dagster.kinds.coupling.tokens import TOKENS
from eps_dagster.kinds.coupling.training.launch import run
from eps_dagster.kinds.coupling.training.plan import ADAPTER, WEIGHTS, Outcome, Plan
from eps_dagster.reporting.figures import figure_files
from eps_dagster.store.shard import Shard

TITLES = {
    COUPLING: "Coupling SFT",
    INSTRUCTION: "Instruction SFT",
    DPO: "Length-normalised DPO",
    LORA: "Final LoRA",
}
_OPTIMISATION = {
    *("learning_rate", "epochs", "batch_size", "warmup"),
    *("weight_decay", "max_grad_norm", "max_steps"),
}


def weights_read(stage: str, key: str) -> Read:
    return Read(WEIGHT_ASSETS[stage], [key], (ADAPTER if stage == LORA else WEIGHTS, *SMALL_FILES))


def finite_loss(shard: Shard, job: Job, _: GateSettings) -> Finding:
    """The loss and its gradient are finite at every step. Training stops where they are not."""
    rows = shard.rows("losses")
    if broken := [row for row in rows if row["loss"] is None or row["grad_norm"] is None]:
        message = (
            f"the loss or its gradient was not finite at step {broken[0]['step']}, so training "
            "stopped and no weights were kept. Lower the stage's learning_rate."
        )
        return Finding(False, message, broken)
    return Finding(True, f"finite at all {len(rows):,} steps")


def weights_changed(shard: Shard, job: Job, _: GateSettings) -> Finding:
    """The stored weights are not those that the stage began with."""
    if (share := shard.rows("change")[0]["share_changed"]) is None:
        return Finding(False, "no weights were kept", is_advisory=True)
    fix = "" if share else ". Give the stage more steps, or a higher learning_rate."
    return Finding(share > 0, f"{share:.1%} of a sample of the trained weights changed{fix}")


class Training(CouplingStep):
    tables: Mapping[str, pa.Schema] = {
        "losses": stored_schema("coupling_losses"),
        "change": pa.schema({"share_changed": pa.float64()}),
    }
    icons = ("pytorch", "huggingface")
    uses_device = spends = True

    def __init__(self, design: Design, stage: str) -> None:
        super().__init__(design)
        self.name, self._stage, self._cells = WEIGHT_ASSETS[stage], stage, design.cells(stage)
        self.takes_all_devices = self.options.training.processes > 1

    @property
    def description(self) -> str:
        return f"{TITLES[self._stage]}: the weights of each condition and seed, and the loss curve."

    def partitions(self) -> Sequence[str]:
        return list(self._cells)

    def reads(self, partition: str) -> Sequence[Read]:
        parent = self.design.parent(self._stage, partition)
        return [
            CHECKS,
            self._data(partition),
            *([weights_read(parent, partition)] if parent else []),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        model, recipe = pins.model(self.options.model), self._recipe(partition, pins)
        start = {} if self.design.parent(self._stage, partition) else {"model": model.identity}
        # This keeps them apart from stored weights that were rounded to the dtype.
        is_wider = self._stage != LORA and model.settings.dtype != "float32"
        return start | recipe | ({"weights_dtype": "float32"} if is_wider else {})

    def gates(self) -> Sequence[Gate[Any]]:
        return [
            Gate("finite_loss", GateSettings(), finite_loss),  # there are no weights to go on with
            Gate("weights_changed", self.options.gates.weights_changed, weights_changed),
        ]

    def workload(self, partition: str) -> Workload:
        steps = self.design.optimiser_steps(self._stage, self._cells[partition].condition)
        return Workload(training_steps=steps or 0)

    def expendable(self, partition: str) -> Sequence[str]:
        return (WEIGHTS,) if self.design.is_expendable(self._stage) else ()

    def exports(self, partition: str) -> Mapping[str, str]:
        names = () if self.expendable(partition) else weights_read(self._stage, partition).files
        return {name: f"checkpoints/{self._stage}/{partition}/{name}" for name in names}

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        require_extra()
        services.unload_model()
        layout = self.options.training
        for job in jobs:
            settings = self.settings(job.partition, services.pins)
            # A checkpoint is cut by process, and its place in the data counts micro-batches.
            recipe = (self.name, self.version, settings, layout.processes, layout.micro_batch_size)
            with work_folder(job, *recipe, resume=True) as folder:
                plan = self._plan(job, folder, services.pins)
                outcome = run(plan, partial(_tell, services, job.partition))
                if not outcome.share_changed:  # a gate ends the build, and leaves the folder
                    plan.outcome_file.unlink()  # so that `--force` trains again
                yield job, self._output(job, plan, outcome, services.pins)

    def _data(self, partition: str) -> Read:
        if self._stage == COUPLING:
            return Read("coupling_examples", [self._cells[partition].condition], (TOKENS,))
        return Read("coupling_corpus", [self._stage], (TOKENS,))

    def _recipe(self, partition: str, pins: Pins) -> dict[str, Any]:
        """The fields of a plan that decide its result."""
        stage, cell = self.design.stages[self._stage], self._cells[partition]
        recipe = stage.model_dump(include=_OPTIMISATION) | {"objective": "sft"}
        if isinstance(stage, DpoStage):
            recipe |= {"objective": "dpo", "beta": stage.beta}
        if isinstance(stage, LoraStage):
            scale = {"r": stage.rank, "lora_alpha": stage.alpha, "use_rslora": stage.rslora}
            recipe["lora"] = scale | {"lora_dropout": stage.dropout}
        if self.design.optimiser_steps(self._stage, cell.condition) == 1:
            recipe["warmup"] = 0.0
        return recipe | {"seed": cell.seed, "dtype": pins.model(self.options.model).settings.dtype}

    def _plan(self, job: Job, folder: Path, pins: Pins) -> Plan:
        device, layout = self._device(), self.options.training
        if parent := self.design.parent(self._stage, job.partition):
            start = linked_folder(job, WEIGHT_ASSETS[parent], WEIGHTS, folder / "start")
        else:
            start = pins.model(self.options.model).checkpoint.folder(weights=True)
        (data,) = job.shards(self._data(job.partition).asset, TOKENS).values()
        return Plan(
            model=str(start),
            tokens=str(data.path(TOKENS).absolute()),
            folder=str(folder),
            device=device,
            is_sharded=layout.processes > 1,
            **layout.model_dump(exclude={"drop_intermediate_weights"}),
            **self._recipe(job.partition, pins),
        )

    def _device(self) -> str:
        import torch

        from eps_dagster.engine.loading import resolve_device

        device, wanted = resolve_device(self.options.model.device), self.options.training.processes
        if device.type == "cuda" and wanted > (cards := torch.cuda.device_count()):
            raise InputError(
                f"{self.design.file.place('training', 'processes')}: {wanted} processes need a "
                f"card each, and torch sees {cards}. Lower training.processes."
            )
        return str(device)

    def _output(self, job: Job, plan: Plan, outcome: Outcome, pins: Pins) -> Output:
        from eps_dagster.kinds.coupling.figures.losses import loss_curve

        place = self._cells[job.partition]._asdict() | {"stage": self._stage}
        losses = [
            place | {name: value if math.isfinite(value) else None for name, value in row.items()}
            for row in outcome.losses
        ]
        title = f"{TITLES[self._stage]}: {place['condition']}, seed {place['seed']}"
        files = {
            "losses": losses,
            "change": [{"share_changed": outcome.share_changed}],
            "curve.png": figure_files(lambda: loss_curve(losses, title))["figure.png"],
            **{path.name: path for path in sorted(plan.result_folder.glob("*.*"))},
        }
        details = {
            **pins.model(self.options.model).record(),
            "device": outcome.device,
            "dtype": plan.dtype,
            "steps": len(losses),
            "training_seconds": outcome.seconds,
            "last_loss": losses[-1]["loss"],
            "resumed_from_step": outcome.resumed_from,
            "sharded_over": outcome.sharded_over or None,
            **{package: version(package) for package in ("trl", "peft", "accelerate")},
        }
        return Output(files, details)


def _tell(services: Services, partition: str, step: int, total: int, loss: float) -> None:
    services.progress.update(step, total, f"steps of {partition}, loss {loss:.3f}")
