# mypy: disable-error-code="no-untyped-def, assignment"
# ruff: noqa: ANN001, ANN202 (Triton gives annotations a meaning of its own)
"""Apply the gated delta rule to a float32 state S, in place. For each token,

    S <- decay * S;   update = strength * (value - key @ S);   S <- S + outer(key, update)

and the output is query @ S. Columns of S are independent, so `scan` splits them among programs.

Moving S is the largest cost of a decode step. `step` therefore reads it every time but writes it
once in BACKLOG steps. In between, the true state is the stored one, decayed, plus a few outer
products, whose factors are a hundredth of its size.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import BACKLOG, Recurrence
from eps_dagster.engine.continuous.layers import DeltaNet
from eps_dagster.engine.continuous.mixing import L2_EPS

SCAN = {"columns": 16, "num_warps": 1}
STEP = {"num_warps": 1}
STEP_ROWS = 8
_L2_EPS = tl.constexpr(L2_EPS)


@triton.jit
def _inputs(
    convolved,
    controls,
    token,
    head,
    columns,
    rate,
    bias,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    KEY_DIM: tl.constexpr,
    VALUE_DIM: tl.constexpr,
):
    """Load a token's unscaled query and key, tile of values, strength and log decay, in float32."""
    row = convolved + token * (2 * KEY_HEADS * KEY_DIM + HEADS * VALUE_DIM)
    within = head // (HEADS // KEY_HEADS) * KEY_DIM + tl.arange(0, KEY_DIM)
    query = tl.load(row + within).to(tl.float32)
    key = tl.load(row + KEY_HEADS * KEY_DIM + within).to(tl.float32)
    value = tl.load(row + 2 * KEY_HEADS * KEY_DIM + head * VALUE_DIM + columns).to(tl.float32)
    strength = tl.sigmoid(tl.load(controls + token * WIDTH + head).to(tl.float32))
    gate = tl.load(controls + token * WIDTH + HEADS + head).to(tl.float32) + bias
    softplus = tl.maximum(gate, 0.0) + tl.log(1.0 + tl.exp(-tl.abs(gate)))
    return query, key, value, strength, rate * softplus


@triton.jit
def _scales(query, key, KEY_DIM: tl.constexpr):
    """Return the factors that bring the query to length 1 / sqrt(KEY_DIM) and the key to 1."""
    query_scale = tl.rsqrt((tl.sum(query * query) + _L2_EPS) * KEY_DIM)
    return query_scale, tl.rsqrt(tl.sum(key * key) + _L2_EPS)


@triton.jit
def _scan(
    convolved,
    controls,
    rates,
    biases,
    states,
    out,
    slots,
    bounds,
    positions,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    KEY_DIM: tl.constexpr,
    VALUE_DIM: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """Process a run of tokens, with the state in registers throughout."""
    head, run = tl.program_id(1), tl.program_id(2)
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    first, end = tl.load(bounds + run), tl.load(bounds + run + 1)
    rate, bias = tl.load(rates + head), tl.load(biases + head)
    tile = states + (tl.load(slots + first) * HEADS + head) * (KEY_DIM * VALUE_DIM)
    tile += tl.arange(0, KEY_DIM)[:, None] * VALUE_DIM + columns[None, :]

    state = tl.load(tile, mask=tl.load(positions + first) > 0, other=0.0)
    for token in range(first, end):
        query, key, value, strength, log_decay = _inputs(
            convolved, controls, token, head, columns, rate, bias,
            WIDTH, HEADS, KEY_HEADS, KEY_DIM, VALUE_DIM,
        )  # fmt: skip
        query_scale, key_scale = _scales(query, key, KEY_DIM)
        query, key = query * query_scale, key * key_scale
        state *= tl.exp(log_decay)
        update = strength * (value - tl.sum(state * key[:, None], 0))
        state += key[:, None] * update[None, :]
        recalled = tl.sum(state * query[:, None], 0)
        tl.store(out + (token * HEADS + head) * VALUE_DIM + columns, recalled)
    tl.store(tile, state)


@triton.jit
def _step(
    convolved,
    controls,
    rates,
    biases,
    states,
    out,
    slots,
    ages,
    backlog_keys,
    backlog_values,
    backlog_decays,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    KEY_DIM: tl.constexpr,
    VALUE_DIM: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    BACKLOG: tl.constexpr,
):
    """Process one token. The state streams through ROWS rows at a time, to spare registers."""
    head, token = tl.program_id(1), tl.program_id(2).to(tl.int64)
    columns, dims, rows = tl.arange(0, COLUMNS), tl.arange(0, KEY_DIM), tl.arange(0, ROWS)[:, None]
    own = tl.load(slots + token) * HEADS + head
    age = tl.load(ages + token).to(tl.int32)
    held = age % BACKLOG
    tile = states + own * (KEY_DIM * VALUE_DIM) + rows * VALUE_DIM + columns[None, :]
    keys = backlog_keys + own * (BACKLOG * KEY_DIM)
    updates = backlog_values + own * (BACKLOG * VALUE_DIM)
    decays = backlog_decays + own * BACKLOG
    raw_query = convolved + token * (2 * KEY_HEADS * KEY_DIM + HEADS * VALUE_DIM)
    raw_query += head // (HEADS // KEY_HEADS) * KEY_DIM
    raw_key = raw_query + KEY_HEADS * KEY_DIM

    by_key, by_query = tl.zeros([COLUMNS], tl.float32), tl.zeros([COLUMNS], tl.float32)
    if (held == 0) & (age > 0):  # the backlog is full, and goes into the state on the way
        log_all = tl.load(decays + BACKLOG - 1)
        weighted = ()
        for entry in tl.static_range(BACKLOG):
            weight = tl.exp(log_all - tl.load(decays + entry))
            weighted += (weight * tl.load(updates + entry * VALUE_DIM + columns[None, :]),)
        for first in range(0, KEY_DIM, ROWS):
            state = tl.exp(log_all) * tl.load(tile + first * VALUE_DIM)
            for entry in tl.static_range(BACKLOG):
                state += tl.load(keys + entry * KEY_DIM + first + rows) * weighted[entry]
            tl.store(tile + first * VALUE_DIM, state)
            by_key += tl.sum(state * tl.load(raw_key + first + rows).to(tl.float32), 0)
            by_query += tl.sum(state * tl.load(raw_query + first + rows).to(tl.float32), 0)
    else:
        for first in range(0, KEY_DIM, ROWS):
            state = tl.load(tile + first * VALUE_DIM)
            by_key += tl.sum(state * tl.load(raw_key + first + rows).to(tl.float32), 0)
            by_query += tl.sum(state * tl.load(raw_query + first + rows).to(tl.float32), 0)

    entries = tl.arange(0, BACKLOG)
    is_held = entries < held
    held_keys = tl.load(keys + entries[:, None] * KEY_DIM + dims, is_held[:, None], 0.0)
    held_updates = tl.load(updates + entries[:, None] * VALUE_DIM + columns, is_held[:, None], 0.0)
    held_decays = tl.load(decays + entries, is_held, 0.0)
    query, key, value, strength, log_decay = _inputs(
        convolved, controls, token, head, columns, tl.load(rates + head), tl.load(biases + head),
        WIDTH, HEADS, KEY_HEADS, KEY_DIM, VALUE_DIM,
    )  # fmt: skip
    query_scale, key_scale = _scales(query, key, KEY_DIM)
    query, key = query * query_scale, key * key_scale

    # What is left, by now, of the stored state and of each update held back.
    log_left = log_decay + tl.load(decays + held - 1, held > 0, 0.0)
    held_updates *= tl.exp(log_left - held_decays)[:, None]
    by_key *= tl.exp(log_left) * key_scale
    by_key += tl.sum(tl.sum(held_keys * key, 1)[:, None] * held_updates, 0)
    by_query *= tl.exp(log_left) * query_scale
    by_query += tl.sum(tl.sum(held_keys * query, 1)[:, None] * held_updates, 0)
    update = strength * (value - by_key)
    recalled = by_query + tl.sum(query * key) * update
    tl.store(out + (token * HEADS + head) * VALUE_DIM + columns, recalled)

    tl.debug_barrier()  # a full backlog's first entry is read above and replaced below
    tl.store(keys + held * KEY_DIM + dims, key)
    tl.store(updates + held * VALUE_DIM + columns, update)
    tl.store(decays + held, log_left)


def scan(
    convolved: Tensor, projected: Tensor, net: DeltaNet, memory: Recurrence, batch: Batch
) -> Tensor:
    """Run a prefill, which leaves no backlog and expects none."""
    own = {"bounds": batch.bounds, "positions": batch.positions}
    return _launch(_scan, convolved, projected, net, memory, batch, **SCAN, **own)


def step(
    convolved: Tensor, projected: Tensor, net: DeltaNet, memory: Recurrence, batch: Batch
) -> Tensor:
    own = {
        "ages": batch.ages,
        "backlog_keys": memory.backlog_keys,
        "backlog_values": memory.backlog_values,
        "backlog_decays": memory.backlog_decays,
        "ROWS": min(STEP_ROWS, net.key_dim),
        "BACKLOG": BACKLOG,
    }
    # One program takes all of a head's columns, so that it alone reads and writes that backlog.
    return _launch(_step, convolved, projected, net, memory, batch, net.value_dim, **STEP, **own)


def _launch(
    kernel: Any,
    convolved: Tensor,
    projected: Tensor,
    net: DeltaNet,
    memory: Recurrence,
    batch: Batch,
    columns: Any,
    **arguments: Any,
) -> Tensor:
    out = projected.new_empty(len(projected), net.heads, net.value_dim)
    columns = min(columns, net.value_dim)
    kernel[(net.value_dim // columns, net.heads, len(batch.bounds) - 1)](
        convolved,
        projected[:, net.strength_column :],
        net.decay_rate,
        net.decay_bias,
        memory.state,
        out,
        batch.slots,
        WIDTH=projected.shape[1],
        HEADS=net.heads,
        KEY_HEADS=net.key_heads,
        KEY_DIM=net.key_dim,
        VALUE_DIM=net.value_dim,
        COLUMNS=columns,
        **arguments,
    )
    return out
