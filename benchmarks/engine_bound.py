"""Measure what a GPU allows at large batch, and where the engine's time on it goes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from eps_dagster.engine.base import ModelEngine
from eps_dagster.engine.interface import Request

CONTEXT = 1200  # tokens behind a typical generated token of the gpu preset


@dataclass(frozen=True)
class Bound:
    tflops: float
    terabytes_per_s: float
    tokens_per_s: float


def _seconds(operation: Callable[[], Any]) -> float:
    """Time a short burst, before the GPU has had to lower its clock."""
    operation()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(10):
        operation()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / 10


def measure_bound(model: Any) -> Bound:
    """Add the time of a token's matrix products at the GPU's peak to the time to read and write the
    float32 recurrent state, and to read the keys and values, at its copy bandwidth."""
    square = torch.randn(8192, 8192, device=model.device, dtype=torch.bfloat16)
    flops_per_s = 2 * 8192**3 / _seconds(lambda: square @ square)
    source, target = torch.randn(2, 2**28, device=model.device)
    bytes_per_s = 2 * source.nbytes / _seconds(lambda: target.copy_(source))

    flops = moved = 0
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear):
            flops += 2 * module.weight.numel()
        if name.endswith(("k_proj", "v_proj")):
            moved += CONTEXT * module.out_features * model.dtype.itemsize
        if name.endswith("linear_attn"):
            moved += 2 * 4 * module.num_v_heads * module.head_k_dim * module.head_v_dim
    tokens_per_s = 1 / (flops / flops_per_s + moved / bytes_per_s)
    return Bound(flops_per_s / 1e12, bytes_per_s / 1e12, tokens_per_s)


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
