"""Make the engine that suits a folder of weights, or a model in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, PreTrainedModel

from eps_dagster.engine.base import ModelEngine
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.weights import why_unsupported
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import InputError, require_extra

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
UNREADABLE = (OSError, ValueError, KeyError, RuntimeError, SafetensorError)


def load_engine(
    folder: Path,
    *,
    adapter: Path | None = None,
    dtype: str,
    device: str = "auto",
    max_rows: int | None = None,
) -> ModelEngine:
    model = load_model(folder, adapter=adapter, dtype=dtype, device=device)
    with _explain_out_of_memory(folder, device, dtype):
        return wrap_model(model, max_rows=max_rows)


def load_model(
    folder: Path,
    *,
    adapter: Path | None = None,
    dtype: str,
    device: str = "auto",
    auto_class: Any = AutoModelForCausalLM,
) -> PreTrainedModel:
    """Load a local checkpoint, and merge its LoRA adapter if it has one.

    Raise `InputError` for anything that cannot be loaded exactly as it was saved.
    """
    if dtype not in DTYPES:
        raise InputError(f"Unknown dtype {dtype!r}. Use one of {', '.join(DTYPES)}.")
    target = resolve_device(device)
    with quietly():
        model = _read_model(folder, DTYPES[dtype], auto_class)
        if adapter is not None:
            model = _merge_adapter(model, adapter)
    with _explain_out_of_memory(folder, device, dtype):
        return model.to(target)


@contextmanager
def _explain_out_of_memory(folder: Path, device: str, dtype: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            f"The model in {folder} does not fit on {resolve_device(device)} in {dtype}. Free the "
            "GPU, or use a smaller model or dtype."
        ) from None


def wrap_model(
    model: PreTrainedModel, *, max_rows: int | None = None, cache_bytes: int | None = None
) -> ModelEngine:
    """Return an engine on the model's own weights, device and dtype.

    `max_rows` caps the batch. `cache_bytes` caps the memory for rows, which on a GPU is otherwise
    nearly all that is free; the general path takes memory as it goes and ignores it.
    """
    if max_rows is not None and max_rows < 1:
        raise InputError(f"max_rows is {max_rows}; it must be at least 1.")
    if reason := why_unsupported(model):
        return StaticEngine(model, max_rows=max_rows, reason=reason)
    return ContinuousEngine(model, max_rows=max_rows, cache_bytes=cache_bytes)


def resolve_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (colon and not number.isdecimal())):
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(
            f"There is no device {name!r}: torch sees {torch.cuda.device_count()} CUDA devices. "
            "Use auto or cpu."
        )
    return torch.device(name)


def _read_model(folder: Path, dtype: torch.dtype, auto_class: Any) -> Any:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} has no config.json. Give the folder that a model was saved in.")
    try:
        loaded: Any = auto_class.from_pretrained(
            folder,
            dtype=dtype,
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are reported, and named below
        )
    except UNREADABLE as error:
        kind = "a causal" if auto_class is AutoModelForCausalLM else "a"
        raise InputError(f"Cannot load {kind} language model from {folder}: {error}") from error
    model, report = loaded
    mismatched = [name for name, *_ in report["mismatched_keys"]]
    if absent := sorted([*report["missing_keys"], *mismatched]):
        raise InputError(
            f"{folder} lacks {len(absent)} of the weights that its config.json calls for, such as "
            f"{absent[0]}, or has them in another shape. Download or save the model again."
        )
    return model


def _merge_adapter(model: Any, folder: Path) -> Any:
    require_extra("lora", ["peft"], "An adapter")
    from peft import PeftConfig, PeftModel, PeftType

    has_weights = any((folder / f"adapter_model.{end}").is_file() for end in ("safetensors", "bin"))
    if not (has_weights and (folder / "adapter_config.json").is_file()):
        raise InputError(
            f"{folder} needs an adapter_config.json and an adapter_model.safetensors. "
            "Give the folder that an adapter was saved in."
        )
    try:
        config = PeftConfig.from_pretrained(str(folder))
        if config.peft_type != PeftType.LORA:
            raise InputError(f"The adapter in {folder} is not LoRA. Merge it into the model first.")
        adapted = PeftModel(model, config)
        report = adapted.load_adapter(str(folder), "default", torch_device="cpu")
        if stray := sorted([*report.missing_keys, *report.unexpected_keys]):
            raise InputError(
                f"The adapter in {folder} does not match the model at {len(stray)} weights, such "
                f"as {stray[0]}. Give the model that it was trained on."
            )
        return adapted.merge_and_unload(safe_merge=True)
    except UNREADABLE as error:
        raise InputError(f"Cannot apply the adapter in {folder}: {error}") from error
