"""Stand in for Qwen3.5's linear attention, for which transformers has no interface."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from eps_dagster.engine.continuous.layers import DeltaNet
from eps_dagster.engine.continuous.operators import recur
from eps_dagster.engine.continuous.projections import StackedLinear

REPLACED = ("Qwen3_5GatedDeltaNet", "Qwen3_5MoeGatedDeltaNet")


class LinearAttention(nn.Module):
    def __init__(self, original: Any) -> None:
        super().__init__()
        inputs = original.in_proj_qkv, original.in_proj_z, original.in_proj_b, original.in_proj_a
        self.project, self.output = StackedLinear(inputs), original.out_proj
        self.norm_weight, self.eps = original.norm.weight, original.layer_norm_epsilon
        self.net = DeltaNet(
            convolution=original.conv1d.weight.data[:, 0].T.contiguous(),
            decay_rate=-original.A_log.data.float().exp(),
            decay_bias=original.dt_bias.data.float(),
            heads=original.num_v_heads,
            key_heads=original.num_k_heads,
            key_dim=original.head_k_dim,
            value_dim=original.head_v_dim,
        )
        self._gates = slice(self.net.channels, self.net.strength_column)

    def forward(self, hidden_states: Tensor, **_: Any) -> Tensor:
        projected = self.project(hidden_states[0])
        recalled = recur(projected, self.net.heads, self.net.value_dim).float()
        gates = projected[:, self._gates].unflatten(1, recalled.shape[1:]).float()
        normed = recalled * torch.rsqrt(recalled.square().mean(2, keepdim=True) + self.eps)
        gated = (normed * self.norm_weight * F.silu(gates)).to(projected.dtype)
        return self.output(gated.flatten(1))[None]


def replace_linear_attention(block: nn.Module) -> None:
    for name, module in block.named_children():
        if type(module).__name__ in REPLACED and module.activation == "silu":
            setattr(block, name, LinearAttention(module))
