"""Measure what a GPU allows at large batch, and where the engine's time on it goes."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from eps_dagster.engine.base import ModelEngine
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.layers import Attention
from eps_dagster.engine.interface import Request
from eps_dagster.engine.shape import decoder_blocks


@dataclass(frozen=True)
class Bound:
    tflops: float
    terabytes_per_s: float
    tokens_per_s: float


def _seconds(operation: Callable[[], Any]) -> float:
    """Time the best of some short bursts, each after a rest. A GPU that has lowered its clock would
    give a lower bound, and flatter the engine."""

    def burst() -> float:
        time.sleep(0.1)
        operation()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(10):
            operation()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / 10

    return min(burst() for _ in range(5))


def measure_bound(engine: ContinuousEngine, requests: Sequence[Request]) -> Bound:
    """Add the time of the prompts' and answers' matrix products at the GPU's peak to the time to
    read the keys and values, and to read and write the float32 recurrent state, at its copy
    bandwidth. Reading the weights is free, as in an endless batch. Only chosen experts count."""
    model = engine.model
    engine.release()
    square = torch.randn(8192, 8192, device=model.device, dtype=torch.bfloat16)
    flops_per_s = 2 * 8192**3 / _seconds(lambda: square @ square)
    source, target = torch.randn(2, 2**28, device=model.device)
    bytes_per_s = 2 * source.nbytes / _seconds(lambda: target.copy_(source))

    in_blocks = 0.0
    for name, weight in decoder_blocks(model).named_parameters():
        if ".experts." in name:
            in_blocks += weight[0].numel() * model.config.num_experts_per_tok
        elif weight.ndim == 2:
            in_blocks += weight.numel()
    prompts = sum(len(request.token_ids) for request in requests)
    answers = sum(draw.stop_at or 0 for request in requests for draw in request.draws)
    in_head = model.get_output_embeddings().weight.numel()
    flops = 2 * (in_blocks * (prompts + answers) + in_head * answers)

    moved = 0
    for layer in engine.layers:
        if isinstance(layer, Attention):
            per_token = 2 * layer.kv_heads * layer.head_dim * model.dtype.itemsize
            moved += per_token * sum(_tokens_read(each, layer.window) for each in requests)
        else:
            moved += answers * 2 * 4 * layer.heads * layer.key_dim * layer.value_dim
    tokens_per_s = answers / (flops / flops_per_s + moved / bytes_per_s)
    return Bound(flops_per_s / 1e12, bytes_per_s / 1e12, tokens_per_s)


def _tokens_read(request: Request, window: int | None) -> int:
    """Each draw reads its own answer, but in a step one reading of the prompt serves them all."""
    lengths = [draw.stop_at or 0 for draw in request.draws]
    steps = np.arange(1, max(lengths) + 1)
    own = steps.clip(max=window)
    shared = (steps + len(request.token_ids)).clip(max=window) - own
    return int(shared.sum() + sum(own[:length].sum() for length in lengths))


def print_profile(engine: ModelEngine, requests: Iterable[Request]) -> None:
    """Print the kernels' shares of a stretch in which the batch is full and rows come and go."""
    rollouts = engine.generate(requests)
    for _ in range(engine.batch_rows() // 2):
        next(rollouts)
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        start = time.perf_counter()
        for _ in range(48):
            next(rollouts)
        torch.cuda.synchronize()
        wall_us = 1e6 * (time.perf_counter() - start)
    kernels = sorted(profiler.key_averages(), key=lambda kernel: -kernel.self_device_time_total)
    busy = sum(kernel.self_device_time_total for kernel in kernels)
    print(f"profile of {wall_us / 1e6:.1f} s, in which the GPU was busy for {busy / wall_us:.1%}:")
    for kernel in kernels[:20]:
        share = kernel.self_device_time_total / wall_us
        print(f"{share:7.1%} {kernel.count:6d} x {kernel.device_time:7.1f} us  {kernel.key[:70]}")
