"""Make the engine that suits a folder of weights, or a model in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedModel,
)

from eps_dagster.engine.adapters import UNREADABLE, Adapter
from eps_dagster.engine.base import ModelEngine, keep_attention_cap
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.survey import Unsupported
from eps_dagster.engine.logits_only import LogitsOnlyEngine
from eps_dagster.engine.parity import AT_LOAD, NoReferenceError, check_parity
from eps_dagster.engine.quantisation import quantisation_options
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.static import StaticEngine
from eps_dagster.engine.tensors import require_all_loaded
from eps_dagster.errors import InputError, first_line

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# These have no class for text alone, and pass text on to their decoder as it is. Not all multimodal
# classes do: some change its positions or its mask.
PLAIN_WRAPPERS = ("mistral3", "llava")


def load_engine(
    folder: Path,
    *,
    adapter: Path | None = None,
    dtype: str,
    device: str = "auto",
    max_rows: int | None = None,
    is_general: bool = False,
    text: Sequence[int] = (),
) -> ModelEngine:
    """Return the fastest engine that matches transformers on prompts cut from `text`. Raise
    `InputError` if none does."""
    model = load_model(folder, adapter=adapter, dtype=dtype, device=device)
    with _explain_out_of_memory(folder, device, dtype):
        engine: ModelEngine
        if is_general:
            engine = StaticEngine(model, max_rows=max_rows, reason="model.path is set")
        else:
            engine = wrap_model(model, max_rows=max_rows)
        # Weights that stay quantised cannot be widened for a reference.
        while not getattr(model, "is_quantized", False) and (reason := _why_unsound(engine, text)):
            engine.release()
            if not isinstance(engine, StaticEngine):
                engine = StaticEngine(model, max_rows=max_rows, reason=reason)
            elif engine.batch_rows() > 1:  # padding shifts some models' positions
                engine = StaticEngine(model, max_rows=1, reason=reason)
            elif (engine := LogitsOnlyEngine(model, reason)).matches_a_plain_pass():
                break
            else:
                raise InputError(f"Cannot use {folder}: {reason}. Choose another model.")
    return engine


def _why_unsound(engine: ModelEngine, text: Sequence[int]) -> str | None:
    path = engine.describe()["path"]
    try:
        parity = check_parity(engine, AT_LOAD[engine.shape.device.type], text)
    except (InputError, torch.OutOfMemoryError):
        raise
    except NoReferenceError as error:
        return None if isinstance(engine, StaticEngine) else str(error)
    except Exception as error:  # the model's own code, or the compiler, may fail in any way
        return f"the model fails on the {path} path ({first_line(error)})"
    reasons = (
        f"the model differs from transformers on the {path} path (the error in {each.name} is "
        f"{each.error:.2g}, and the limit {each.limit:.2g})"
        for each in parity.measures
        if not each.passed
    )
    return next(reasons, None)


def load_model(
    folder: Path,
    *,
    adapter: Path | None = None,
    dtype: str,
    device: str = "auto",
    auto_class: Any = None,
) -> PreTrainedModel:
    """Load a local checkpoint, and merge its LoRA adapter if it has one.

    It is a causal LM unless `auto_class` says otherwise. Raise `InputError` for anything that
    cannot be loaded exactly as it was saved.
    """
    if dtype not in DTYPES:
        raise InputError(f"Unknown dtype {dtype!r}. Use one of {', '.join(DTYPES)}.")
    target = resolve_device(device)
    with quietly():
        config = read_config(folder)
        auto_class = auto_class or causal_class(config)
        lora = Adapter(adapter) if adapter else None
        # An adapter names its layers as the class does that it was trained on.
        needs_tower = lora and lora.is_of_multimodal_class and _drops_tower(config, auto_class)
        model = _read_model(
            folder, DTYPES[dtype], AutoModelForImageTextToText if needs_tower else auto_class
        )
        if lora:
            model = lora.merged_into(model)
        if needs_tower:
            model = _text_part(model)
    keep_attention_cap(model)  # for training too, which has no engine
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
    """Return an engine on the model's own weights, device and dtype, without checking its parity.

    `max_rows` caps the batch. `cache_bytes` caps the memory for rows, which on a GPU is otherwise
    nearly all that is free; the general path takes memory as it goes and ignores it.
    """
    if max_rows is not None and max_rows < 1:
        raise InputError(f"max_rows is {max_rows}; it must be at least 1.")
    try:
        return ContinuousEngine(model, max_rows=max_rows, cache_bytes=cache_bytes)
    except Unsupported as reason:
        return StaticEngine(model, max_rows=max_rows, reason=str(reason))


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


def read_config(folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} has no config.json. Give the folder that a model was saved in.")
    with _explain_unreadable(folder):
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def causal_class(config: Any) -> Any:
    """Return the auto class that runs this model on text."""
    if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForCausalLM
    if config.model_type in PLAIN_WRAPPERS:
        return AutoModelForImageTextToText
    raise InputError(
        f"Transformers has no causal language model of the type {config.model_type}. Choose a "
        "decoder-only model, or save a multimodal model's language model by itself."
    )


@contextmanager
def _explain_unreadable(folder: Path) -> Iterator[None]:
    try:
        yield
    except (*UNREADABLE, ImportError) as error:
        raise InputError(f"Cannot load the model in {folder}: {first_line(error)}") from error


def _read_model(folder: Path, dtype: torch.dtype, auto_class: Any) -> Any:
    options = quantisation_options(folder, str(folder))
    with _explain_unreadable(folder):
        model, report = auto_class.from_pretrained(
            folder,
            dtype=dtype,
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are reported, and named
            **options,
        )
    require_all_loaded(folder, model, report)
    return model


def _drops_tower(config: Any, auto_class: Any) -> bool:
    """Say whether `auto_class` loads only the text part of a multimodal checkpoint."""
    if auto_class is not AutoModelForCausalLM:
        return False
    loaded: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    return loaded.config_class is config.sub_configs.get("text_config")


def _text_part(whole: Any) -> Any:
    """Return the text-only class on the same weights."""
    with torch.device("meta"):
        text = AutoModelForCausalLM.from_config(whole.config.get_text_config(), dtype=whole.dtype)
    text.model, text.lm_head = whole.get_decoder(), whole.get_output_embeddings()
    return text
