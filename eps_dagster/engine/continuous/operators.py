"""Route a transformers model's attention to the forward pass that this thread is running.

The compiler does not look inside these operators, so one compiled block serves every layer.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface

from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.layers import Attention, DeltaNet, Layer
from eps_dagster.engine.continuous.mixing import Mixing

PAGED = "eps_paged"  # It has no mask function, so transformers builds no mask.


@dataclass
class Pass:
    layers: Sequence[Layer]
    cache: Cache
    mixing: Mixing
    locations: Tensor  # [tokens]: where their keys and values go
    layer: int = 0  # the one that is running


_running: ContextVar[Pass] = ContextVar("running")


@contextmanager
def running(forward_pass: Pass) -> Iterator[None]:
    token = _running.set(forward_pass)
    try:
        yield
    finally:
        _running.reset(token)


def _attend(queries: Tensor, entries: Tensor) -> Tensor:
    """Store `entries` [tokens, 2, kv_heads, dim], and return [tokens, heads, dim]."""
    now = _running.get()
    attention, cached = now.layers[now.layer], now.cache.keys_and_values[now.layer]
    assert isinstance(attention, Attention)
    cached.index_copy_(0, now.locations, entries)
    return now.mixing.attend(queries, attention, cached)


_attend_operator = torch.library.custom_op("eps::attend", _attend, mutates_args=())


@_attend_operator.register_fake
def _attended_like(queries: Tensor, entries: Tensor) -> Tensor:
    return torch.empty_like(queries)


@torch.library.custom_op("eps::recur", mutates_args=())
def recur(projected: Tensor, heads: int, value_dim: int) -> Tensor:
    """Advance the linear attention, and return [tokens, heads, value_dim]."""
    now = _running.get()
    net = now.layers[now.layer]
    assert isinstance(net, DeltaNet)
    return now.mixing.recur(projected, net, now.cache.recurrences[now.layer])


@recur.register_fake
def _recalled_like(projected: Tensor, heads: int, value_dim: int) -> Tensor:
    return projected.new_empty(projected.shape[0], heads, value_dim)


def _paged_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> tuple[Tensor, None]:
    """The tensors are [1, heads, tokens, dim]. The survey has read the other arguments."""
    # Going through the operator would cost a small model on a CPU a few percent.
    attend = _attend_operator if torch.compiler.is_compiling() else _attend
    narrower = key.shape[3] - value.shape[3]  # as in DeepSeek's latent attention
    keys, values = key.to(value.dtype), F.pad(value, (0, narrower)) if narrower else value
    entries = torch.cat([keys.permute(2, 0, 1, 3), values.permute(2, 0, 1, 3)], dim=1)
    attended = attend(query[0].transpose(0, 1).to(value.dtype).contiguous(), entries.contiguous())
    return (attended[..., :-narrower] if narrower else attended)[None], None


AttentionInterface.register(PAGED, _paged_attention)
