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
from eps_dagster.engine.continuous.layers import Attention

TILE_BYTES = 16384  # of keys. With the values and two tiles in flight, it fits any Ampere GPU.
LAUNCH = {"num_warps": 4, "num_stages": 5}  # looking a page up takes stages of its own
# In a small batch one long row would keep the others waiting, so rows are split among programs.
PROGRAMS = 1024
MOST_SPLITS = 16
FEWEST_TILES = 4  # in a split
NO_WINDOW = 2**30
_LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit(do_not_specialize=["window"])
def _attend(
    queries,
    cached,
    sinks,
    out,
    log_masses,
    page_table,
    slots,
    positions,
    table_width,
    window,
    SCALE: tl.constexpr,
    SOFTCAP: tl.constexpr,
    KV_HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    DIM: tl.constexpr,
    PAGE: tl.constexpr,
    GROUP_TILE: tl.constexpr,
    DIM_TILE: tl.constexpr,
    TILE: tl.constexpr,
    FEWEST_TILES: tl.constexpr,
):
    """One program serves one split of one token's context, and all the query heads that share one
    key head. `out` is [tokens, heads, splits, DIM]. Scores are in base 2."""
    splits = tl.num_programs(1)
    # The hardware starts programs in this order, so all splits of the longest rows come first.
    started = tl.program_id(1).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    program, split = started // splits, (started % splits).to(tl.int32)
    token, kv_head = program // KV_HEADS, program % KV_HEADS
    length = tl.load(positions + token).to(tl.int32) + 1
    pages = page_table + tl.load(slots + token) * table_width
    oldest = tl.maximum(length - window, 0)
    begin = oldest // TILE * TILE
    share = tl.maximum(tl.cdiv(length - begin, TILE * splits), FEWEST_TILES) * TILE
    begin += split * share

    heads, dims, offsets = tl.arange(0, GROUP_TILE), tl.arange(0, DIM_TILE), tl.arange(0, TILE)
    own = program * GROUP + heads
    is_own = (heads[:, None] < GROUP) & (dims[None, :] < DIM) & (begin < length)
    query = tl.load(queries + own[:, None] * DIM + dims[None, :], mask=is_own, other=0.0)
    within_tile = (offsets[:, None] * 2 * KV_HEADS + kv_head) * DIM + dims[None, :]

    peak = tl.full([GROUP_TILE], float("-inf"), tl.float32)
    mass = tl.zeros([GROUP_TILE], tl.float32)
    if sinks is not None:
        sink = tl.load(sinks + kv_head * GROUP + heads, mask=heads < GROUP, other=0.0)
        peak, mass = tl.where(split == 0, sink * _LOG2_E, peak), tl.where(split == 0, 1.0, mass)
    total = tl.zeros([GROUP_TILE, DIM_TILE], tl.float32)
    for start in range(begin, tl.minimum(begin + share, length), TILE):
        first = tl.load(pages + start // PAGE).to(tl.int64) * PAGE + start % PAGE
        tile = cached + first * (2 * KV_HEADS * DIM) + within_tile
        is_past = start + offsets < length
        is_written = is_past[:, None] & (dims[None, :] < DIM)
        keys = tl.load(tile, mask=is_written, other=0.0)
        values = tl.load(tile + KV_HEADS * DIM, mask=is_written, other=0.0)

        scores = tl.dot(query, tl.trans(keys), input_precision="ieee")
        if SOFTCAP is None:
            scores *= SCALE * _LOG2_E
        else:  # tanh(x) = 2 sigmoid(2x) - 1
            scores = (2 * tl.sigmoid(scores * (2 * SCALE / SOFTCAP)) - 1) * (SOFTCAP * _LOG2_E)
        is_visible = is_past & (start + offsets >= oldest)
        scores = tl.where(is_visible[None, :], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        mass = mass * fade + tl.sum(weights, 1)
        total = total * fade[:, None]
        total = tl.dot(weights.to(values.dtype), values, total, input_precision="ieee")
        peak = new_peak
    mass = tl.maximum(mass, 1.0)  # it is less only in an empty split
    own = own * splits + split
    tl.store(out + own[:, None] * DIM + dims[None, :], total / mass[:, None], mask=is_own)
    if log_masses is not None:
        tl.store(log_masses + own, peak + tl.log2(mass), mask=heads < GROUP)


@triton.jit(do_not_specialize=["splits"])
def _join(
    parts, log_masses, out, splits, DIM: tl.constexpr, DIM_TILE: tl.constexpr, MOST: tl.constexpr
):
    """One program averages one head's splits, each by its mass."""
    head, each, dims = tl.program_id(0).to(tl.int64), tl.arange(0, MOST), tl.arange(0, DIM_TILE)
    log_mass = tl.load(log_masses + head * splits + each, mask=each < splits, other=float("-inf"))
    is_written = (log_mass[:, None] > float("-inf")) & (dims[None, :] < DIM)
    own = tl.load(parts + (head * splits + each[:, None]) * DIM + dims[None, :], is_written, 0.0)
    weights = tl.exp2(log_mass - tl.max(log_mass))
    joined = tl.sum(own * weights[:, None], 0) / tl.sum(weights)
    tl.store(out + head * DIM + dims, joined, mask=dims < DIM)


def attend(
    queries: Tensor, attention: Attention, keys_and_values: Tensor, batch: Batch, cache: Cache
) -> Tensor:
    tokens, heads, dim = queries.shape
    programs, group = tokens * attention.kv_heads, heads // attention.kv_heads
    splits = 1 if batch.ages is None else min(max(PROGRAMS // programs, 1), MOST_SPLITS)
    out = parts = torch.empty_like(queries)
    log_masses = None
    if splits > 1:
        parts = queries.new_empty(tokens, heads, splits, dim, dtype=torch.float32)
        log_masses = parts.new_empty(tokens, heads, splits)
    dim_tile = max(triton.next_power_of_2(dim), 16)
    tile = max(TILE_BYTES // (dim_tile * queries.element_size()), 16)
    _attend[(programs, splits)](
        queries,
        keys_and_values,
        attention.sinks,
        parts,
        log_masses,
        cache.page_table,
        batch.slots,
        batch.positions,
        cache.page_table.shape[1],
        attention.window or NO_WINDOW,
        SCALE=attention.scale,
        SOFTCAP=attention.softcap,
        KV_HEADS=attention.kv_heads,
        GROUP=group,
        DIM=dim,
        PAGE=cache.page_size,
        GROUP_TILE=max(triton.next_power_of_2(group), 16),
        DIM_TILE=dim_tile,
        TILE=min(tile, cache.page_size),
        FEWEST_TILES=FEWEST_TILES,
        **LAUNCH,
    )
    if splits > 1:
        sizes = {"DIM": dim, "DIM_TILE": dim_tile, "MOST": MOST_SPLITS}
        _join[(tokens * heads,)](parts, log_masses, out, splits, **sizes, num_warps=1)
    return out
