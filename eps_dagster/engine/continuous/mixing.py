"""These operations look at earlier tokens. They are in plain torch, so they run on any device and
define what the Triton kernels compute."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Cache, Recurrence
from eps_dagster.engine.continuous.layers import Attention, DeltaNet

GROUP_TOKENS = 2048  # of context gathered at a time: few enough to stay in a processor's cache
L2_EPS = 1e-6


class Mixing(Protocol):
    """One instance serves every layer of one forward pass."""

    def __init__(self, batch: Batch, cache: Cache) -> None: ...

    def attend(self, queries: Tensor, attention: Attention, keys_and_values: Tensor) -> Tensor:
        """Return [tokens, heads, dim]. The pass's own keys and values are already in the cache."""

    def recur(self, projected: Tensor, net: DeltaNet, memory: Recurrence) -> Tensor:
        """Return [tokens, heads, value_dim] by convolution and delta rule, advancing `memory`."""


@dataclass(frozen=True)
class _Group:
    """A group holds runs of equal length and similar context."""

    tokens: Tensor  # [runs, length], into the batch
    slots: Tensor  # [runs]
    is_fresh: Tensor  # [runs]: starts at position 0
    context: Tensor  # [runs, longest context], into the cache
    distances: Tensor  # [runs, 1, length, longest context]: how far back a key is from a query
    is_past: Tensor  # the same shape


def _group(batch: Batch, cache: Cache, firsts: list[int], length: int) -> _Group:
    device = batch.tokens.device
    tokens = torch.tensor(firsts, device=device)[:, None] + torch.arange(length, device=device)
    positions, slots = batch.positions[tokens], batch.slots[tokens[:, 0]]
    span = torch.arange(int(positions.max()) + 1, device=device)
    # Short rows repeat their last token: unwritten memory may hold NaN, which no mask removes.
    context = cache.locate(slots[:, None], span.minimum(positions[:, -1:]))
    distances = positions[:, None, :, None] - span
    return _Group(tokens, slots, positions[:, 0] == 0, context, distances, distances >= 0)


class TorchMixing:
    def __init__(self, batch: Batch, cache: Cache) -> None:
        bounds, positions = batch.bounds.tolist(), batch.positions.tolist()
        firsts_by_length = defaultdict(list)
        for first, end in pairwise(bounds):
            firsts_by_length[end - first].append(first)
        self._groups = []
        for length, firsts in firsts_by_length.items():
            firsts.sort(key=positions.__getitem__, reverse=True)
            while firsts:
                count = max(GROUP_TOKENS // (positions[firsts[0]] + length), 1)
                self._groups.append(_group(batch, cache, firsts[:count], length))
                del firsts[:count]

    def attend(self, queries: Tensor, attention: Attention, keys_and_values: Tensor) -> Tensor:
        attended = torch.empty_like(queries)
        for group in self._groups:
            context = keys_and_values.index_select(0, group.context.flatten())
            keys, values = context.unflatten(0, group.context.shape).permute(2, 0, 3, 1, 4)
            own = queries[group.tokens].transpose(1, 2)  # [runs, heads, length, dim]
            # Heads that share a key head can pose as its queries, which reads the keys only once.
            folded = own.reshape(*keys.shape[:2], -1, own.shape[3]) if own.shape[2] == 1 else own
            is_visible = group.is_past
            if attention.window:
                is_visible = is_visible & (group.distances < attention.window)
            if attention.softcap is None and attention.sinks is None:
                result = F.scaled_dot_product_attention(
                    folded, keys, values, is_visible, scale=attention.scale, enable_gqa=True
                )
            else:
                result = _attend_with_cap_or_sinks(own, keys, values, is_visible, attention)
            attended[group.tokens] = result.reshape(own.shape).transpose(1, 2)
        return attended

    def recur(self, projected: Tensor, net: DeltaNet, memory: Recurrence) -> Tensor:
        recalled = projected.new_empty(len(projected), net.heads, net.value_dim)
        for group in self._groups:
            own = projected[group.tokens]
            window = memory.window[group.slots].masked_fill_(group.is_fresh[:, None, None], 0)
            state = memory.state[group.slots].masked_fill_(group.is_fresh[:, None, None, None], 0)
            inputs = torch.cat([window, own[..., : net.channels]], dim=1)
            taps = inputs.float().unfold(1, len(net.convolution), 1)
            convolved = F.silu((taps * net.convolution.T.float()).sum(3))
            controls = own[..., net.strength_column :].float()
            recalled[group.tokens] = _delta_rule(convolved, controls, net, state).to(own.dtype)
            memory.window[group.slots] = inputs[:, own.shape[1] :]
            memory.state[group.slots] = state
        return recalled


def _attend_with_cap_or_sinks(
    queries: Tensor, keys: Tensor, values: Tensor, is_visible: Tensor, attention: Attention
) -> Tensor:
    """The inputs are [runs, heads or kv_heads, tokens, dim]."""
    folded = queries.reshape(*keys.shape[:2], -1, queries.shape[3])
    scores = (folded.float() @ keys.float().mT).view(*queries.shape[:3], -1) * attention.scale
    if attention.softcap is not None:
        scores = attention.softcap * torch.tanh(scores / attention.softcap)
    scores = scores.masked_fill(~is_visible, -torch.inf)
    total = scores.logsumexp(3, keepdim=True)
    if attention.sinks is not None:
        total = torch.logaddexp(total, attention.sinks[:, None, None])
    return (scores - total).exp().view(*folded.shape[:3], -1).to(values.dtype) @ values


def _delta_rule(convolved: Tensor, controls: Tensor, net: DeltaNet, state: Tensor) -> Tensor:
    """Inputs are [runs, length, ...], and `state` [runs, heads, key_dim, value_dim] is advanced."""
    width = 2 * net.key_heads * net.key_dim
    pairs = convolved[..., :width].unflatten(2, (2, net.key_heads, net.key_dim))
    pairs = pairs * torch.rsqrt(pairs.square().sum(4, keepdim=True) + L2_EPS)
    queries, keys = pairs.repeat_interleave(net.heads // net.key_heads, dim=3).unbind(2)
    values = convolved[..., width:].unflatten(2, (net.heads, net.value_dim))
    strengths = controls[..., : net.heads].sigmoid()
    decays = torch.exp(net.decay_rate * F.softplus(controls[..., net.heads :] + net.decay_bias))

    recalled = torch.empty_like(values)
    for t in range(values.shape[1]):
        state *= decays[:, t, :, None, None]
        key = keys[:, t, :, None]
        surprise = values[:, t, :, None] - key @ state
        state.addcmul_(key.mT, strengths[:, t, :, None, None] * surprise)
        recalled[:, t] = (queries[:, t, :, None] @ state)[:, :, 0]
    return recalled * net.key_dim**-0.5
