# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: ANN001, ANN202 (Triton gives annotations a meaning of its own)
"""Attend over each token's own pages, up to its own position.

Prefill uses it too, one token at a time. A prompt's keys then come from the L2 cache, which costs
little beside the matrix products and saves a second kernel.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Cache

TILE_BYTES = 16384  # of keys. With the values and two tiles in flight, it fits any Ampere GPU.
LAUNCH = {"num_warps": 4, "num_stages": 5}  # looking a page up takes stages of its own


@triton.jit
def _attend(
    queries,
    cached,
    out,
    page_table,
    slots,
    positions,
    table_width,
    SCALE: tl.constexpr,
    KV_HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    DIM: tl.constexpr,
    PAGE: tl.constexpr,
    GROUP_TILE: tl.constexpr,
    DIM_TILE: tl.constexpr,
    TILE: tl.constexpr,
):
    """One program serves one token, and all the query heads that share one key head."""
    program = tl.program_id(0).to(tl.int64)
    token, kv_head = program // KV_HEADS, program % KV_HEADS
    length = tl.load(positions + token).to(tl.int32) + 1
    pages = page_table + tl.load(slots + token) * table_width

    heads, dims, offsets = tl.arange(0, GROUP_TILE), tl.arange(0, DIM_TILE), tl.arange(0, TILE)
    own = (program * GROUP + heads[:, None]) * DIM + dims[None, :]
    is_own = (heads[:, None] < GROUP) & (dims[None, :] < DIM)
    query = tl.load(queries + own, mask=is_own, other=0.0)
    within_tile = (offsets[:, None] * 2 * KV_HEADS + kv_head) * DIM + dims[None, :]

    peak = tl.full([GROUP_TILE], float("-inf"), tl.float32)
    mass = tl.zeros([GROUP_TILE], tl.float32)
    total = tl.zeros([GROUP_TILE, DIM_TILE], tl.float32)
    for start in range(0, length, TILE):
        first = tl.load(pages + start // PAGE).to(tl.int64) * PAGE + start % PAGE
        tile = cached + first * (2 * KV_HEADS * DIM) + within_tile
        is_past = start + offsets < length
        is_written = is_past[:, None] & (dims[None, :] < DIM)
        keys = tl.load(tile, mask=is_written, other=0.0)
        values = tl.load(tile + KV_HEADS * DIM, mask=is_written, other=0.0)

        scores = tl.dot(query, tl.trans(keys), input_precision="ieee") * SCALE
        scores = tl.where(is_past[None, :], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        mass = mass * fade + tl.sum(weights, 1)
        total = total * fade[:, None]
        total = tl.dot(weights.to(values.dtype), values, total, input_precision="ieee")
        peak = new_peak
    tl.store(out + own, total / mass[:, None], mask=is_own)


def attend(queries: Tensor, keys_and_values: Tensor, batch: Batch, cache: Cache) -> Tensor:
    tokens, heads, dim = queries.shape
    kv_heads = keys_and_values.shape[2]
    queries = queries.contiguous()
    out = torch.empty_like(queries)
    dim_tile = max(triton.next_power_of_2(dim), 16)
    tile = max(TILE_BYTES // (dim_tile * queries.element_size()), 16)
    _attend[(tokens * kv_heads,)](
        queries,
        keys_and_values,
        out,
        cache.page_table,
        batch.slots,
        batch.positions,
        cache.page_table.shape[1],
        SCALE=math.log2(math.e) / math.sqrt(dim),
        KV_HEADS=kv_heads,
        GROUP=heads // kv_heads,
        DIM=dim,
        PAGE=cache.page_size,
        GROUP_TILE=max(triton.next_power_of_2(heads // kv_heads), 16),
        DIM_TILE=dim_tile,
        TILE=min(tile, cache.page_size),
        **LAUNCH,
    )
    return out
