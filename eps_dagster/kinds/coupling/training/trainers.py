"""Set up trl's trainers for a plan. Their examples come already as tokens."""

from pathlib import Path
from typing import Any

from accelerate import DistributedType, PartialState
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoTokenizer, PrinterCallback, set_seed
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

from eps_dagster.engine.loading import load_model
from eps_dagster.kinds.coupling.training.plan import Plan


class _OnTokens:
    def _prepare_dataset(self, dataset: Dataset, *_: Any) -> Dataset:
        return dataset

    def _send_telemetry(self) -> None:
        """Training uses no network."""

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if num_training_steps == 1:  # a warm-up begins at a rate of 0
            self.args.warmup_steps = 0  # type: ignore[attr-defined]
        return super().create_scheduler(num_training_steps, optimizer)  # type: ignore[misc]

    def create_accelerator_and_postprocess(self) -> None:
        # FSDP runs on CPU processes too, but accelerate offers it only to what it takes for GPUs.
        if (state := PartialState()).distributed_type == DistributedType.MULTI_CPU:
            state.distributed_type = DistributedType.MULTI_GPU
        super().create_accelerator_and_postprocess()  # type: ignore[misc]


class _Supervised(_OnTokens, SFTTrainer):
    pass


class _Preference(_OnTokens, DPOTrainer):
    pass


def make_trainer(plan: Plan) -> Any:
    set_seed(plan.seed)  # an adapter starts from random weights
    shared = {
        "train_dataset": Dataset.from_file(plan.tokens),
        "processing_class": AutoTokenizer.from_pretrained(plan.model),
    }
    trainer: Any
    if plan.objective == "dpo":
        assert plan.beta
        dpo = DPOConfig(**_arguments(plan), beta=plan.beta, loss_type=["sigmoid_norm"])
        trainer = _Preference(_load(plan), _load(plan), args=dpo, **shared)
    else:
        sft = SFTConfig(**_arguments(plan))
        lora = plan.lora and LoraConfig(
            task_type="CAUSAL_LM", target_modules="all-linear", **plan.lora
        )
        trainer = _Supervised(_load(plan), args=sft, peft_config=lora or None, **shared)
    trainer.remove_callback(PrinterCallback)
    return trainer


def _load(plan: Plan) -> Any:
    # Weights stay in float32, under an adapter too: a step of 5e-7 is lost in bfloat16's rounding.
    return load_model(Path(plan.model), dtype="float32", device="cpu")


def _arguments(plan: Plan) -> dict[str, Any]:
    size, count = plan.micro_batches
    return {
        "output_dir": plan.folder,
        "seed": plan.seed,
        "data_seed": plan.seed,
        "optim": "adamw_torch_fused",
        "learning_rate": plan.learning_rate,
        "lr_scheduler_type": "linear",
        "warmup_steps": plan.warmup,  # under 1, it is a share
        "weight_decay": plan.weight_decay,
        "max_grad_norm": plan.max_grad_norm,
        "num_train_epochs": plan.epochs,
        "max_steps": plan.max_steps or -1,
        "per_device_train_batch_size": size,
        "gradient_accumulation_steps": count,
        "max_length": None,
        "pad_to_multiple_of": None,
        "bf16": plan.dtype == "bfloat16",
        "use_cpu": plan.device == "cpu",
        "gradient_checkpointing": plan.gradient_checkpointing,
        "save_steps": plan.checkpoint_steps,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,  # or a NaN would be logged as the mean so far
        "disable_tqdm": True,
        "report_to": "none",
    }
