"""Find the attention, the MLP and the heads inside any model's decoder blocks, and hook them.

Families differ in their names, and some put a norm after each part. So the two parts are found by
what they do: they are the block's two modules whose outputs, added to its input, give its output.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from eps_dagster.engine.hooks import Visitor, changing_output
from eps_dagster.engine.interface import Site
from eps_dagster.errors import InputError

_OUTPUT_PROJECTIONS = ("o_proj", "out_proj", "c_proj", "dense")
_HEAD_SIZES = ("v_head_dim", "head_dim", "head_size")
_TRIAL_TOKENS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Part:
    module: nn.Module  # the site is its output, or for heads its input
    width: int
    heads: int = 0


class Parts:
    """The first question about a part runs the model once, on a few tokens."""

    def __init__(self, model: PreTrainedModel, blocks: nn.ModuleList) -> None:
        self._model, self._blocks = model, blocks

    def find(self, site: Site, layer: int) -> Part | str:
        """Return a part other than the block itself, or the reason why this layer has none."""
        return self._by_layer[layer][site]

    def present(self, site: Site) -> dict[int, Part]:
        """Return the layers that have this part. Raise `InputError` if none has."""
        found = {layer: parts[site] for layer, parts in enumerate(self._by_layer)}
        if not (present := {i: part for i, part in found.items() if isinstance(part, Part)}):
            raise InputError(f"This model has no site {site!r}: {found[0]}.")
        return present

    @contextmanager
    def visiting(self, site: Site, visit: Visitor) -> Iterator[None]:
        """`visit` sees this part in each layer that has it, and may change it in place."""

        def change_input(layer: int, _module: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
            states = args[0].contiguous()
            visit(layer, states.flatten(0, -2))
            return states, *args[1:]

        with ExitStack() as hooks:
            for layer, part in self.present(site).items():
                hooks.enter_context(
                    part.module.register_forward_pre_hook(partial(change_input, layer))
                    if site == "head"
                    else changing_output(part.module, partial(visit, layer))
                )
            yield

    @cached_property
    def _by_layer(self) -> list[dict[Site, Part | str]]:
        calls: dict[nn.Module, tuple[Any, Any]] = {}  # in the order in which they return

        def keep(module: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None:
            given = args[0] if args else kwargs.get("hidden_states")
            output = output[0] if isinstance(output, tuple) and output else output
            calls[module] = given, output.clone() if isinstance(output, Tensor) else None

        with ExitStack() as hooks, torch.inference_mode():
            for module in self._blocks.modules():
                hooks.enter_context(module.register_forward_hook(keep, with_kwargs=True))
            tokens = torch.tensor([_TRIAL_TOKENS], device=self._model.device)
            self._model(input_ids=tokens, use_cache=False)
            found = [_summands(block, calls) for block in self._blocks]
        for parts, block in zip(found, self._blocks, strict=True):
            parts["head"] = _heads(block, calls)
        # One array holds a site for all layers, so all must be cut alike.
        heads = [parts["head"] for parts in found if isinstance(parts["head"], Part)]
        for parts in found:
            own = parts["head"]
            if isinstance(own, Part) and (own.width, own.heads) != (heads[0].width, heads[0].heads):
                parts["head"] = "its heads differ in size or number from the first layer's"
        return found


def _summands(block: nn.Module, calls: dict[nn.Module, tuple[Any, Any]]) -> dict[Site, Part | str]:
    given, result = calls[block]
    children = {child for child in block.children() if not isinstance(child, nn.Dropout)}
    outputs = {
        module: output.float().view_as(result)
        for module, (_, output) in calls.items()
        if module in children and output is not None and output.numel() == result.numel()
    }

    def misfit(pair: tuple[nn.Module, ...]) -> float:
        """Return what the sum misses by, in units of what rounding could explain."""
        terms = torch.stack([given.float(), *map(outputs.__getitem__, pair)])
        rounding = torch.finfo(result.dtype).eps * terms.norm(dim=-1).sum(0)
        missed = (terms.sum(0) - result).norm(dim=-1)
        return float(torch.where(missed == 0, 0, missed / rounding).max())  # padding may be all 0

    best = min(combinations(outputs, 2), key=misfit, default=None)
    if best is None or not misfit(best) <= 1:
        reason = "the block's output is not its input plus the outputs of an attention and an MLP"
        return {"attention": reason, "mlp": reason}
    return {"attention": Part(best[0], result.shape[-1]), "mlp": Part(best[1], result.shape[-1])}


def _heads(block: nn.Module, calls: dict[nn.Module, tuple[Any, Any]]) -> Part | str:
    for attention in block.modules():
        name = type(attention).__name__
        projections = [getattr(attention, each, None) for each in _OUTPUT_PROJECTIONS]
        projection = next((each for each in projections if each in calls), None)
        size = next(filter(None, (getattr(attention, each, 0) for each in _HEAD_SIZES)), 0)
        if "Attention" in name and projection is not None and size:
            width = calls[projection][0].shape[-1]
            return Part(projection, width, width // size)
    return "the layer has no softmax attention with an output projection, and so no heads"
