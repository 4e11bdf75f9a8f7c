"""Build the assets that hold each stage's weights."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, GateSettings
from eps_dagster.extend import InputError, Job, Output, Outputs, Pins, Services, Shard, Workload
from eps_dagster.kinds.coupling.checkpoints import SMALL_FILES, linked_folder, work_folder
from eps_dagster.kinds.coupling.design import StageStep
from eps_dagster.kinds.coupling.names import COUPLING, DPO, INSTRUCTION, LORA, WEIGHT_ASSETS
from eps_dagster.kinds.coupling.settings import DpoStage, LoraStage
from eps_dagster.kinds.coupling.steps.questions import require_trainer
from eps_dagster.kinds.coupling.tables import SQL
from eps_dagster.kinds.coupling.tokens import TOKENS
from eps_dagster.kinds.coupling.training.launch import run
from eps_dagster.kinds.coupling.training.plan import ADAPTER, WEIGHTS, Outcome, Plan
from eps_dagster.reporting.figures import figure_files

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


def weight_files(stage: str) -> tuple[str, ...]:
    return (ADAPTER if stage == LORA else WEIGHTS, *SMALL_FILES)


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


class CouplingTraining(StageStep):
    tables = {
        "losses": SQL.schema("coupling_losses"),
        "change": pa.schema({"share_changed": pa.float64()}),
    }
    pooled = ("losses",)
    icons = ("pytorch", "huggingface")

    @cached_property
    def takes_all_devices(self) -> bool:  # type: ignore[override]
        return self.options.training.processes > 1

    @property
    def description(self) -> str:
        return f"{TITLES[self.stage]}: the weights of each condition and seed, and the loss curve."

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        model, recipe = pins.model(self.options.model), self._recipe(partition, pins)
        start = {} if self.design.parent(self.stage, partition) else {"model": model.identity}
        # This keeps them apart from stored weights that were rounded to the dtype.
        is_wider = self.stage != LORA and model.settings.dtype != "float32"
        return start | recipe | ({"weights_dtype": "float32"} if is_wider else {})

    def workload(self, partition: str) -> Workload:
        steps = self.design.optimiser_steps(self.stage, self.cells[partition].condition)
        return Workload(training_steps=steps or 0)

    def expendable(self, partition: str) -> Sequence[str]:
        return (WEIGHTS,) if self.design.is_expendable(self.stage) else ()

    def exports(self, partition: str) -> Mapping[str, str]:
        names = () if self.expendable(partition) else weight_files(self.stage)
        return {name: f"checkpoints/{self.stage}/{partition}/{name}" for name in names}

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        require_trainer()
        services.unload_model()
        # A checkpoint is cut by process, and its place in the data counts micro-batches.
        layout = (self.options.training.processes, self.options.training.micro_batch_size)
        for job in jobs:
            recipe = (self.name, self.version, job.settings, *layout)
            with work_folder(job, *recipe, resume=True) as folder:
                plan = self._plan(job, folder, services.pins)
                outcome = run(plan, partial(_report_progress, services, job.partition))
                if not outcome.share_changed:  # a gate ends the build, and leaves the folder
                    plan.outcome_file.unlink()  # so that `--force` trains again
                yield job, self._output(job, plan, outcome, services.pins)

    def _recipe(self, partition: str, pins: Pins) -> dict[str, Any]:
        """Return the fields of a plan that decide its result."""
        stage, cell = self.design.stages[self.stage], self.cells[partition]
        recipe = stage.model_dump(include=_OPTIMISATION) | {"objective": "sft"}
        if isinstance(stage, DpoStage):
            recipe |= {"objective": "dpo", "beta": stage.beta}
        if isinstance(stage, LoraStage):
            scale = {"r": stage.rank, "lora_alpha": stage.alpha, "use_rslora": stage.rslora}
            recipe["lora"] = scale | {"lora_dropout": stage.dropout}
        if self.design.optimiser_steps(self.stage, cell.condition) == 1:
            recipe["warmup"] = 0.0
        return recipe | {"seed": cell.seed, "dtype": pins.model(self.options.model).settings.dtype}

    def _plan(self, job: Job, folder: Path, pins: Pins) -> Plan:
        device, layout = self._device(), self.options.training
        if parent := self.design.parent(self.stage, job.partition):
            start = linked_folder(job, WEIGHT_ASSETS[parent], WEIGHTS, folder / "start")
        else:
            start = pins.model(self.options.model).checkpoint.folder(weights=True)
        source = "coupling_examples" if self.stage == COUPLING else "coupling_corpus"
        (data,) = job.shards(source, TOKENS).values()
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
        if device.type == "cuda" and wanted > (n_gpus := torch.cuda.device_count()):
            raise InputError(
                f"{self.design.file.place('training', 'processes')}: {wanted} processes need a "
                f"GPU each, and torch sees {n_gpus}. Lower training.processes."
            )
        return str(device)

    def _output(self, job: Job, plan: Plan, outcome: Outcome, pins: Pins) -> Output:
        from eps_dagster.kinds.coupling.figures.losses import loss_curve

        place = self.cells[job.partition]._asdict() | {"stage": self.stage}
        losses = [
            place | {name: value if math.isfinite(value) else None for name, value in row.items()}
            for row in outcome.losses
        ]
        title = f"{TITLES[self.stage]}: {place['condition']}, seed {place['seed']}"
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


def _report_progress(
    services: Services, partition: str, step: int, total: int, loss: float
) -> None:
    services.progress.update(step, total, f"steps of {partition}, loss {loss:.3f}")
