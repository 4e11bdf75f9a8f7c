"""Choose the implementation of the forward pass that suits a device."""

import os
import shutil
from dataclasses import dataclass, replace
from importlib.util import find_spec

import torch

from eps_dagster.engine.continuous.mixing import Mixing, TorchMixing
from eps_dagster.engine.continuous.pointwise import Pointwise
from eps_dagster.engine.continuous.weights import DeltaNet, Weights
from eps_dagster.engine.shape import ModelShape


@dataclass(frozen=True)
class Kernels:
    name: str
    pointwise: Pointwise
    mixing: type[Mixing]
    use_graphs: bool = False
    note: str | None = None


PLAIN = Kernels("torch", Pointwise(), TorchMixing)


def choose_kernels(weights: Weights, shape: ModelShape) -> Kernels:
    if shape.device.type != "cuda":
        return PLAIN
    if obstacle := _obstacle(weights, shape):
        return replace(PLAIN, note=f"{obstacle}, so plain torch operations run, far more slowly")
    from eps_dagster.engine.continuous.triton_kernels import TritonMixing

    name = "triton, torch.compile, CUDA graphs"
    return Kernels(name, Pointwise().compiled(), TritonMixing, use_graphs=True)


def _obstacle(weights: Weights, shape: ModelShape) -> str | None:
    if find_spec("triton") is None:
        return "Triton is not installed"
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler and there is none"
    if torch.cuda.get_device_capability(shape.device) < (8, 0):
        return "the GPU is older than Ampere"
    for net in (block.mixer for block in weights.blocks if isinstance(block.mixer, DeltaNet)):
        if net.key_dim.bit_count() > 1 or net.value_dim.bit_count() > 1:
            return "the linear-attention heads' size is not a power of two"
        if len(net.convolution) != 4:
            return "the linear-attention convolution does not have four taps"
    return None
