"""Choose the implementation of the forward pass that suits a device."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

import torch
from torch import Tensor

from eps_dagster.engine.continuous import compiling
from eps_dagster.engine.continuous.layers import DeltaNet, Layer
from eps_dagster.engine.continuous.mixing import Mixing, TorchMixing
from eps_dagster.engine.continuous.slots import add_states
from eps_dagster.engine.operations import apply_edits
from eps_dagster.engine.sampling import block_scores
from eps_dagster.engine.shape import ModelShape


@dataclass(frozen=True)
class Kernels:
    name: str
    mixing: type[Mixing] = TorchMixing
    experts: str | None = None  # a name in transformers' experts interface, if not its default
    run_block: compiling.BlockRunner = compiling.run_block
    block_scores: Callable[..., Tensor] = block_scores
    apply_edits: Callable[..., tuple[Tensor, Tensor]] = apply_edits
    add_states: Callable[..., None] = add_states
    use_graphs: bool = False
    note: str | None = None


PLAIN = Kernels("torch")


def choose_kernels(layers: Sequence[Layer], shape: ModelShape) -> Kernels:
    if shape.device.type != "cuda":
        return PLAIN
    if obstacle := _obstacle(layers, shape):
        return replace(PLAIN, note=f"{obstacle}, so plain torch operations run, far more slowly")
    return replace(
        triton_kernels(),
        name="triton, torch.compile, CUDA graphs",
        run_block=compiling.compiled_block_runner(),
        block_scores=compiling.compiled_for_any_rows(block_scores),
        apply_edits=compiling.compiled_for_any_rows(apply_edits),
        add_states=compiling.compiled_for_any_rows(add_states),
        use_graphs=True,
    )


def triton_kernels() -> Kernels:
    from eps_dagster.engine.continuous.triton_kernels import TritonMixing, experts

    return Kernels("triton", TritonMixing, experts.GROUPED)


def _obstacle(layers: Sequence[Layer], shape: ModelShape) -> str | None:
    if find_spec("triton") is None:
        return "Triton is not installed"
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler and there is none"
    if torch.cuda.get_device_capability(shape.device) < (8, 0):
        return "the GPU is older than Ampere"
    for net in (layer for layer in layers if isinstance(layer, DeltaNet)):
        if net.key_dim.bit_count() > 1 or net.value_dim.bit_count() > 1:
            return "the linear-attention heads' size is not a power of two"
        if len(net.convolution) != 4:
            return "the linear-attention convolution does not have four taps"
    return None
