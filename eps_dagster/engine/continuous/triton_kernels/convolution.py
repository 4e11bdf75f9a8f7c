# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: ANN001, ANN202 (Triton gives annotations a meaning of its own)
"""Apply the four-tap causal convolution and SiLU before the delta rule, on each slot's window."""

import triton
import triton.language as tl
from torch import Tensor

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Recurrence
from eps_dagster.engine.continuous.layers import DeltaNet

TILE = 1024


@triton.jit
def _convolve(
    projected,
    taps,
    windows,
    out,
    bounds,
    slots,
    positions,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
):
    """One program takes one run of tokens, in order, for one tile of channels."""
    first, end = tl.load(bounds + tl.program_id(0)), tl.load(bounds + tl.program_id(0) + 1)
    channels = tl.program_id(1) * TILE + tl.arange(0, TILE)
    is_real = channels < CHANNELS
    is_kept = is_real & (tl.load(positions + first) > 0)
    window = windows + tl.load(slots + first) * (3 * CHANNELS) + channels

    oldest = tl.load(window, mask=is_kept, other=0.0)
    older = tl.load(window + CHANNELS, mask=is_kept, other=0.0)
    old = tl.load(window + 2 * CHANNELS, mask=is_kept, other=0.0)
    tap0 = tl.load(taps + channels, mask=is_real).to(tl.float32)
    tap1 = tl.load(taps + CHANNELS + channels, mask=is_real).to(tl.float32)
    tap2 = tl.load(taps + 2 * CHANNELS + channels, mask=is_real).to(tl.float32)
    tap3 = tl.load(taps + 3 * CHANNELS + channels, mask=is_real).to(tl.float32)
    for token in range(first, end):
        new = tl.load(projected + token * WIDTH + channels, mask=is_real)
        mixed = tap0 * oldest + tap1 * older + tap2 * old + tap3 * new
        tl.store(out + token * CHANNELS + channels, mixed * tl.sigmoid(mixed), mask=is_real)
        oldest, older, old = older, old, new
    tl.store(window, oldest, mask=is_real)
    tl.store(window + CHANNELS, older, mask=is_real)
    tl.store(window + 2 * CHANNELS, old, mask=is_real)


def convolve(projected: Tensor, net: DeltaNet, memory: Recurrence, batch: Batch) -> Tensor:
    out = projected.new_empty(len(projected), net.channels)
    _convolve[(len(batch.bounds) - 1, triton.cdiv(net.channels, TILE))](
        projected,
        net.convolution,
        memory.window,
        out,
        batch.bounds,
        batch.slots,
        batch.positions,
        WIDTH=projected.shape[1],
        CHANNELS=net.channels,
        TILE=TILE,
    )
    return out
