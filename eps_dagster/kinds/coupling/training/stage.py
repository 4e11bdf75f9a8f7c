"""Train one stage, or this process's part of it, and write its result."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from eps_dagster.engine.quiet import quietly
from eps_dagster.kinds.coupling.training.plan import Listener, Outcome, Plan
from eps_dagster.kinds.coupling.training.trainers import make_trainer
from eps_dagster.kinds.coupling.training.watch import LossCallback, last_checkpoint, step_of

SAMPLED_PER_TENSOR = 4096
Weights = Mapping[str, torch.Tensor]


def train(plan: Plan, listener: Listener) -> None:
    """Resume from the last whole checkpoint in the plan's folder, if there is one."""
    with quietly():
        trainer, callback = make_trainer(plan), LossCallback(listener)
        trainer.add_callback(callback)
        trained = {n: p for n, p in trainer.model.named_parameters() if p.requires_grad}
        before, checkpoint = _sample(trained), last_checkpoint(Path(plan.folder))
        trained.clear()  # or the whole weights would outlive their sharding
        run = trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

        weights = _gathered(trainer, only_trained=bool(plan.lora))
        if trainer.is_world_process_zero():
            changed = None
            if not callback.has_diverged:
                after = _sample({name: weights[name] for name in before})
                differs = torch.cat([before[name] != after[name] for name in before])
                changed = differs.double().mean().item()
                _save(trainer, weights, plan)
            else:
                for diverged in Path(plan.folder).glob("checkpoint-*"):
                    shutil.rmtree(diverged)
            first, device = next(trainer.model.parameters()), trainer.args.device
            Outcome(
                losses=_losses(trainer.state.log_history),
                share_changed=changed,
                resumed_from=step_of(checkpoint) if checkpoint else None,
                seconds=run.metrics["train_runtime"],
                device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
                sharded_over=first.device_mesh.size() if isinstance(first, DTensor) else 0,
            ).write(plan.outcome_file)
        trainer.accelerator.wait_for_everyone()


def _sample(weights: Weights) -> Weights:
    flat = {name: tensor.detach().flatten() for name, tensor in weights.items()}
    return {
        name: each[:: len(each) // SAMPLED_PER_TENSOR + 1].to("cpu", copy=True)
        for name, each in flat.items()
    }


def _gathered(trainer: Any, *, only_trained: bool) -> dict[str, torch.Tensor]:
    """Gather whole tensors on the first process. One that is tied to another is left out."""
    model, weights = trainer.model, {}
    parameters, buffers = dict(model.named_parameters()), dict(model.named_buffers())
    for name, tensor in model.state_dict().items():
        is_trained = name in parameters and parameters[name].requires_grad
        if is_trained or (not only_trained and (name in parameters or name in buffers)):
            whole = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
            if trainer.is_world_process_zero():
                weights[name] = whole.cpu()
    return weights


def _save(trainer: Any, weights: dict[str, torch.Tensor], plan: Plan) -> None:
    folder = plan.result_folder
    shutil.rmtree(folder, ignore_errors=True)
    if plan.lora:
        trainer.model.save_pretrained(folder, state_dict=weights, save_embedding_layers=False)
        (folder / "README.md").unlink()
        config = trainer.model.peft_config["default"]
        # The same adapter must have the same bytes, whatever folder and process it came from.
        targets = sorted(config.target_modules)
        _amend(folder / "adapter_config.json", base_model_name_or_path=None, target_modules=targets)
    else:
        trainer.model.save_pretrained(folder, state_dict=weights, max_shard_size="10000GB")
        _amend(folder / "config.json", dtype="float32", use_cache=True)
        trainer.processing_class.save_pretrained(folder)


def _amend(path: Path, **changes: object) -> None:
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes, indent=2, sort_keys=True))


def _losses(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    columns = ("step", "loss", "grad_norm", "learning_rate")
    return [{name: entry[name] for name in columns} for entry in history if "loss" in entry]
