"""The decoder runs the forward pass, for prefill and decode alike."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from eps_dagster.engine.continuous.batch import Batch
from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.mixing import Mixing
from eps_dagster.engine.continuous.pointwise import Pointwise
from eps_dagster.engine.continuous.weights import Attention, Linear, Weights
from eps_dagster.engine.head import float32_logits
from eps_dagster.engine.hooks import Visitor


@dataclass(frozen=True)
class Decoder:
    weights: Weights
    pointwise: Pointwise
    mixing: type[Mixing]

    def forward(
        self, batch: Batch, cache: Cache, *, record: Visitor, edit: Visitor | None = None
    ) -> Tensor:
        """Return the last block's output [tokens, hidden]. After each block, `edit` may change the
        residual stream in place, and `record` sees it as the next layer will."""
        weights, ops, eps = self.weights, self.pointwise, self.weights.eps
        mixing = self.mixing(batch, cache)
        locations = cache.locate(batch.slots, batch.positions)
        angles = batch.positions[:, None] * weights.rope_frequencies
        rope = torch.stack([angles.cos(), angles.sin()], dim=1) * weights.rope_scale

        hidden = F.embedding(batch.tokens, weights.embedding)
        for layer, block in enumerate(weights.blocks):
            mixer = block.mixer
            projected = _apply(mixer.project, ops.rms_norm(hidden, block.mixer_norm, eps))
            if isinstance(mixer, Attention):
                norms = (mixer.query_norm, mixer.key_norm, eps)
                sizes = (mixer.heads, mixer.kv_heads, mixer.head_dim)
                queries, entries = ops.split_heads(projected, rope, *norms, *sizes)
                cache.keys_and_values[layer].index_copy_(0, locations, entries)
                mixed = mixing.attend(queries, cache.keys_and_values[layer])
                if mixer.is_gated:
                    mixed = ops.gate_attention(mixed, projected)
            else:
                mixed = mixing.recur(projected, mixer, cache.recurrences[layer])
                mixed = ops.gate_recurrence(mixed, projected, mixer.norm, eps, mixer.channels)
            _add(hidden, mixer.output, mixed.flatten(1))

            widened = _apply(block.gate_and_up, ops.rms_norm(hidden, block.mlp_norm, eps))
            _add(hidden, block.down, ops.swiglu(widened))
            if edit is not None:
                edit(layer, hidden)
            record(layer, hidden)
        return hidden

    def logits(self, hidden: Tensor, out: Tensor | None = None) -> Tensor:
        """Return the logits to sample from, in the model's dtype."""
        return torch.mm(self._normed(hidden), self.weights.head.T, out=out)

    def float32_logits(self, hidden: Tensor) -> Tensor:
        return float32_logits(self._normed(hidden), self.weights.head)

    def _normed(self, hidden: Tensor) -> Tensor:
        return self.pointwise.rms_norm(hidden, self.weights.final_norm, self.weights.eps)


def _apply(linear: Linear, x: Tensor) -> Tensor:
    return F.linear(x, linear.weight, linear.bias)


def _add(hidden: Tensor, linear: Linear, x: Tensor) -> None:
    """The matrix product does the residual addition itself."""
    hidden.addmm_(x, linear.weight.T)
    if linear.bias is not None:
        hidden += linear.bias
