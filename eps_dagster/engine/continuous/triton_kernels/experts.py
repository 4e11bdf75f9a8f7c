# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: ANN001, ANN202 (Triton gives annotations a meaning of its own)
"""Run a mixture of experts for transformers' experts interface, without waiting for the device.

Torch's grouped product waits for it, which a CUDA graph cannot, except in bfloat16 on the newest
GPUs. A choice is one token's pick of one expert, and results stay in the order of the choices.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from transformers.integrations.moe import ExpertsInterface

GROUPED = "eps_grouped"
SCANNED_AT_ONCE = 2048
# By the most choices that an expert gets on average: the tile's rows, columns and bytes of depth.
TILES = {16: (32, 128, 256), 64: (64, 128, 128), 2**31: (128, 128, 128)}
LAUNCH = {"num_warps": 4, "num_stages": 3}


@triton.jit(do_not_specialize=["num_choices"])
def _route(chosen, queues, counts, num_choices, AT_ONCE: tl.constexpr):
    """One program lists, in order, the choices of one expert."""
    expert, count = tl.program_id(0).to(tl.int64), 0
    for start in range(0, num_choices, AT_ONCE):
        choices = start + tl.arange(0, AT_ONCE)
        is_own = tl.load(chosen + choices, mask=choices < num_choices, other=-1) == expert
        places = count + tl.cumsum(is_own.to(tl.int32), 0) - 1
        tl.store(queues + expert * num_choices + places, choices, mask=is_own)
        count += tl.sum(is_own.to(tl.int32))
    tl.store(counts + expert, count)


@triton.jit(do_not_specialize=["num_choices"])
def _multiply(
    inputs,
    weights,
    out,
    queues,
    counts,
    num_choices,
    EXPERT_STRIDE: tl.constexpr,
    IN_STRIDE: tl.constexpr,
    OUT_STRIDE: tl.constexpr,
    EXPERTS: tl.constexpr,
    EXPERTS_TILE: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    CHOICES_PER_INPUT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """One program computes a tile of columns for up to ROWS choices of one expert."""
    experts, tile = tl.arange(0, EXPERTS_TILE), tl.program_id(1)
    all_counts = tl.load(counts + experts, mask=experts < EXPERTS, other=0)
    tiles = tl.cdiv(all_counts, ROWS)
    is_before = tl.cumsum(tiles, 0) <= tile
    expert = tl.sum(is_before.to(tl.int64))
    if expert >= EXPERTS:
        return
    places = (tile - tl.sum(tl.where(is_before, tiles, 0))) * ROWS + tl.arange(0, ROWS)
    is_real = places < tl.load(counts + expert)
    choices = tl.load(queues + expert * num_choices + places, mask=is_real, other=0).to(tl.int64)

    columns, depths = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS), tl.arange(0, DEPTH)
    left = inputs + (choices // CHOICES_PER_INPUT)[:, None] * IN + depths[None, :]
    right = weights + expert * EXPERT_STRIDE + depths[:, None] * IN_STRIDE
    right += columns[None, :] * OUT_STRIDE
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for start in range(0, IN, DEPTH):
        is_inside = start + depths < IN
        own = tl.load(left + start, mask=is_real[:, None] & is_inside[None, :], other=0.0)
        is_weight = is_inside[:, None] & (columns[None, :] < OUT)
        weight = tl.load(right + start * IN_STRIDE, mask=is_weight, other=0.0)
        total = tl.dot(own, weight, total, input_precision="ieee")
    is_own = is_real[:, None] & (columns[None, :] < OUT)
    tl.store(out + choices[:, None] * OUT + columns[None, :], total, mask=is_own)


@torch.library.custom_op("eps::route", mutates_args=())
def route(chosen: Tensor, experts: int) -> tuple[Tensor, Tensor]:
    """Return each expert's choices [experts, choices], and how many of those are written."""
    queues, counts = _routed_like(chosen, experts)
    _route[(experts,)](chosen.contiguous(), queues, counts, len(chosen), SCANNED_AT_ONCE)
    return queues, counts


def _routed_like(chosen: Tensor, experts: int) -> tuple[Tensor, Tensor]:
    queues = chosen.new_empty(experts, chosen.shape[0], dtype=torch.int32)
    return queues, queues.new_empty(experts)


@torch.library.custom_op("eps::multiply", mutates_args=())
def multiply(inputs: Tensor, weights: Tensor, queues: Tensor, counts: Tensor) -> Tensor:
    """Return [choices, out], from `inputs` [tokens or choices, in] and `weights` [experts, in,
    out]."""
    out = _multiplied_like(inputs, weights, queues, counts)
    (experts, width_in, width_out), choices = weights.shape, len(out)
    rows, columns, depth = next(tile for most, tile in TILES.items() if choices <= most * experts)
    most_tiles = choices // rows + min(experts, choices)
    _multiply[(triton.cdiv(width_out, columns), most_tiles)](
        inputs.contiguous(),
        weights,
        out,
        queues,
        counts,
        choices,
        *weights.stride(),
        EXPERTS=experts,
        EXPERTS_TILE=triton.next_power_of_2(experts),
        IN=width_in,
        OUT=width_out,
        CHOICES_PER_INPUT=choices // len(inputs),
        ROWS=rows,
        COLUMNS=columns,
        DEPTH=depth // weights.itemsize,
        **LAUNCH,
    )
    return out


def _multiplied_like(inputs: Tensor, weights: Tensor, queues: Tensor, counts: Tensor) -> Tensor:
    return inputs.new_empty(queues.shape[1], weights.shape[2])


def _run_experts(
    module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    chosen = top_k_index.flatten()
    routes = route(chosen, module.down_proj.shape[0])

    def project(inputs: Tensor, name: str) -> Tensor:
        weights = getattr(module, name)
        weights = weights if module.is_transposed else weights.mT
        outputs = multiply(inputs.to(weights.dtype), weights, *routes)
        return outputs + getattr(module, f"{name}_bias")[chosen] if module.has_bias else outputs

    if module.has_gate:
        activated = module._apply_gate(project(hidden_states, "gate_up_proj"))
    else:
        activated = module.act_fn(project(hidden_states, "up_proj"))
    outputs = project(activated, "down_proj")
    if getattr(module, "has_post_expert_norm", False):
        outputs = module._apply_post_expert_norm(outputs, chosen)
    weighted = outputs.unflatten(0, top_k_index.shape) * top_k_weights[:, :, None]
    return weighted.sum(1).to(hidden_states.dtype)


route.register_fake(_routed_like)
multiply.register_fake(_multiplied_like)
ExpertsInterface.register(GROUPED, _run_experts)
