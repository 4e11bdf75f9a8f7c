"""Merge a LoRA adapter into a model's weights."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn

from eps_dagster.engine.tensors import without_extras
from eps_dagster.errors import InputError, require_extra

UNREADABLE = (OSError, ValueError, KeyError, RuntimeError, SafetensorError)


class Adapter:
    def __init__(self, folder: Path) -> None:
        require_extra("lora", ["peft"], "An adapter")
        from peft import PeftConfig, PeftType, load_peft_weights

        weights = (folder / f"adapter_model.{end}" for end in ("safetensors", "bin"))
        if not (any(map(Path.is_file, weights)) and (folder / "adapter_config.json").is_file()):
            raise InputError(
                f"{folder} needs an adapter_config.json and an adapter_model.safetensors. "
                "Give the folder that an adapter was saved in."
            )
        self._folder = folder
        with self._explained():
            self._config = PeftConfig.from_pretrained(str(folder))
            names = list(load_peft_weights(str(folder), device="cpu"))
        if self._config.peft_type != PeftType.LORA:
            raise InputError(f"The adapter in {folder} is not LoRA. Merge it into the model first.")
        if getattr(self._config, "layer_replication", None):
            raise InputError(
                f"The adapter in {folder} repeats layers (`layer_replication`), and so is of "
                "another architecture than its model. Save it as a whole model first."
            )
        self.is_of_multimodal_class = any(".model.language_model." in name for name in names)

    def merged_into(self, model: Any) -> Any:
        from peft import PeftModel

        with self._explained():
            adapted = PeftModel(model, self._config)
            report = adapted.load_adapter(str(self._folder), "default", torch_device="cpu")
            if stray := without_extras(
                [*report.missing_keys, *report.unexpected_keys], model.config
            ):
                raise InputError(
                    f"The adapter in {self._folder} does not match the model at {len(stray)} "
                    f"weights, such as {stray[0]}. Give the model that it was trained on."
                )
            _untie_targets(adapted)
            return adapted.merge_and_unload(safe_merge=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UNREADABLE as error:
            raise InputError(f"Cannot apply the adapter in {self._folder}: {error}") from error


def _untie_targets(adapted: nn.Module) -> None:
    """Merging into a tied embedding would change the output layer too, and the other way round."""
    from peft.tuners.lora import LoraLayer

    uses = Counter[object](weight for _, weight in adapted.named_parameters(remove_duplicate=False))
    for module in adapted.modules():
        layer: Any = module.get_base_layer() if isinstance(module, LoraLayer) else None
        if uses[getattr(layer, "weight", None)] > 1:
            layer.weight = nn.Parameter(layer.weight.detach().clone(), requires_grad=False)
