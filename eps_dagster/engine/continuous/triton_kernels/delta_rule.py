# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: ANN001, ANN202 (Triton gives annotations a meaning of its own)
"""The gated delta rule on a float32 state S, in place. For each token,

    S <- decay * S;   update = strength * (value - key @ S);   S <- S + outer(key, update)

and the output is query @ S. Columns of S are independent, so a program takes a tile of them.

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
from eps_dagster.engine.continuous.mixing import L2_EPS
from eps_dagster.engine.continuous.weights import DeltaNet

SCAN = {"columns": 16, "num_warps": 1}
STEP = {"columns": 32, "num_warps": 1}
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
    """One token's query, key, tile of values, strength and log decay, in float32."""
    row = convolved + token * (2 * KEY_HEADS * KEY_DIM + HEADS * VALUE_DIM)
    within = head // (HEADS // KEY_HEADS) * KEY_DIM + tl.arange(0, KEY_DIM)
    query = tl.load(row + within).to(tl.float32)
    key = tl.load(row + KEY_HEADS * KEY_DIM + within).to(tl.float32)
    value = tl.load(row + 2 * KEY_HEADS * KEY_DIM + head * VALUE_DIM + columns).to(tl.float32)
    strength = tl.sigmoid(tl.load(controls + token * WIDTH + head).to(tl.float32))
    gate = tl.load(controls + token * WIDTH + HEADS + head).to(tl.float32) + bias
    softplus = tl.maximum(gate, 0.0) + tl.log(1.0 + tl.exp(-tl.abs(gate)))
    query *= tl.rsqrt((tl.sum(query * query) + _L2_EPS) * KEY_DIM)
    key *= tl.rsqrt(tl.sum(key * key) + _L2_EPS)
    return query, key, value, strength, rate * softplus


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
    """A run of tokens, with the state in registers throughout."""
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
    BACKLOG: tl.constexpr,
):
    """One token. Programs that share a backlog entry write the same numbers to it, and no program
    reads an entry in the step that writes it."""
    head, token = tl.program_id(1), tl.program_id(2).to(tl.int64)
    columns, dims = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS), tl.arange(0, KEY_DIM)
    slot = tl.load(slots + token)
    held = (tl.load(ages + token) % BACKLOG).to(tl.int32)
    tile = states + (slot * HEADS + head) * (KEY_DIM * VALUE_DIM)
    tile += dims[:, None] * VALUE_DIM + columns[None, :]
    keys = backlog_keys + (slot * KEY_HEADS + head // (HEADS // KEY_HEADS)) * (BACKLOG * KEY_DIM)
    updates = backlog_values + (slot * HEADS + head) * (BACKLOG * VALUE_DIM)
    decays = backlog_decays + (slot * HEADS + head) * BACKLOG

    state = tl.load(tile)
    entries = tl.arange(0, BACKLOG)
    is_held = entries < held
    held_keys = tl.load(keys + entries[:, None] * KEY_DIM + dims, is_held[:, None], 0.0)
    held_updates = tl.load(updates + entries[:, None] * VALUE_DIM + columns, is_held[:, None], 0.0)
    held_decays = tl.load(decays + entries, is_held, float("-inf"))
    query, key, value, strength, log_decay = _inputs(
        convolved, controls, token, head, columns, tl.load(rates + head), tl.load(biases + head),
        WIDTH, HEADS, KEY_HEADS, KEY_DIM, VALUE_DIM,
    )  # fmt: skip

    # What is left, by now, of the stored state and of each update held back.
    log_left = log_decay + tl.load(decays + held - 1, held > 0, 0.0)
    left = tl.exp(log_left)
    held_updates *= tl.where(is_held, tl.exp(log_left - held_decays), 0.0)[:, None]
    by_key = left * tl.sum(state * key[:, None], 0)
    by_key += tl.sum(tl.sum(held_keys * key, 1)[:, None] * held_updates, 0)
    by_query = left * tl.sum(state * query[:, None], 0)
    by_query += tl.sum(tl.sum(held_keys * query, 1)[:, None] * held_updates, 0)
    update = strength * (value - by_key)
    recalled = by_query + tl.sum(query * key) * update
    tl.store(out + (token * HEADS + head) * VALUE_DIM + columns, recalled)

    if held < BACKLOG - 1:
        tl.store(keys + held * KEY_DIM + dims, key)
        tl.store(updates + held * VALUE_DIM + columns, update)
        tl.store(decays + held, log_left)
    else:
        state = left * state + key[:, None] * update[None, :]
        for entry in tl.static_range(BACKLOG - 1):
            weight = tl.exp(log_left - tl.load(decays + entry))
            old_update = weight * tl.load(updates + entry * VALUE_DIM + columns)
            state += tl.load(keys + entry * KEY_DIM + dims)[:, None] * old_update[None, :]
        tl.store(tile, state)


def scan(
    convolved: Tensor, projected: Tensor, net: DeltaNet, memory: Recurrence, batch: Batch
) -> Tensor:
    """Prefill. It leaves no backlog, and expects none."""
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
        "BACKLOG": BACKLOG,
    }
    return _launch(_step, convolved, projected, net, memory, batch, **STEP, **own)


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
