"""Arrange a checkpoint's weights for the decode loop, and say which checkpoints allow that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen3_5_text")
# The other kinds change their frequencies with the length of the batch.
FIXED_ROPES = ("default", "linear", "llama3", "yarn")


def why_unsupported(model: PreTrainedModel) -> str | None:
    """Say what keeps the decode loop from computing this model exactly, if anything."""
    config = model.config
    if config.model_type not in ARCHITECTURES:
        return f"{config.model_type} is not Llama, Qwen2, Qwen3 or Qwen3.5"
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        return "the model has sliding-window layers"
    if (rope := config.rope_parameters["rope_type"]) not in FIXED_ROPES:
        return f"the model has {rope} rotary embeddings"
    if config.hidden_act != "silu":
        return f"the model's activation is {config.hidden_act}"
    for name, module in model.named_modules():
        if ("proj" in name or name == "lm_head") and type(module) is not nn.Linear:
            return f"the model's {name} is quantised or wrapped"
    return None


@dataclass(frozen=True)
class Linear:
    weight: Tensor  # [out, in]
    bias: Tensor | None


@dataclass(frozen=True)
class Attention:
    project: Linear  # to queries (each followed by its gate, if gated), keys and values
    output: Linear
    query_norm: Tensor | None
    key_norm: Tensor | None
    heads: int
    kv_heads: int
    head_dim: int
    is_gated: bool


@dataclass(frozen=True)
class DeltaNet:
    """Qwen3.5's linear attention is a short convolution followed by the gated delta rule."""

    project: Linear  # to queries, keys and values (together `channels`), gates, strengths, decays
    output: Linear
    convolution: Tensor  # [taps, channels], oldest tap first
    decay_rate: Tensor  # [heads], float32, negative
    decay_bias: Tensor  # [heads], float32
    norm: Tensor
    heads: int
    key_heads: int
    key_dim: int
    value_dim: int

    @property
    def channels(self) -> int:
        return self.convolution.shape[1]

    @property
    def strength_column(self) -> int:
        return self.channels + self.heads * self.value_dim


@dataclass(frozen=True)
class Block:
    mixer_norm: Tensor
    mixer: Attention | DeltaNet
    mlp_norm: Tensor
    gate_and_up: Linear
    down: Linear


@dataclass(frozen=True)
class Weights:
    """Norms are float32 multipliers. Matrices share their memory with the model's own modules."""

    embedding: Tensor
    blocks: list[Block]
    final_norm: Tensor
    head: Tensor
    eps: float
    rope_frequencies: Tensor
    rope_scale: float

    @classmethod
    def of(cls, model: Any) -> "Weights":
        is_hybrid = model.config.model_type == "qwen3_5_text"
        body = model.model
        return cls(
            embedding=body.embed_tokens.weight.data,
            blocks=[_block(layer, is_hybrid) for layer in body.layers],
            final_norm=_multiplier(body.norm, is_hybrid),
            head=model.lm_head.weight.data,
            eps=model.config.rms_norm_eps,
            rope_frequencies=body.rotary_emb.inv_freq.float(),
            rope_scale=body.rotary_emb.attention_scaling,
        )

    @property
    def is_recurrent(self) -> bool:
        return any(isinstance(block.mixer, DeltaNet) for block in self.blocks)


def _multiplier(norm: Any, is_zero_centred: bool) -> Tensor:
    return norm.weight.data.float() + float(is_zero_centred)


def _stack(parameters: Sequence[nn.Parameter]) -> Tensor:
    """Join parameters along their first axis, and leave each one a view of the whole."""
    if len(parameters) == 1:
        return parameters[0].data
    whole = torch.cat([parameter.data for parameter in parameters])
    for parameter, part in zip(parameters, whole.split(list(map(len, parameters))), strict=True):
        parameter.data = part
    return whole


def _linear(*modules: Any) -> Linear:
    bias = None if modules[0].bias is None else _stack([module.bias for module in modules])
    return Linear(_stack([module.weight for module in modules]), bias)


def _block(layer: Any, is_hybrid: bool) -> Block:
    is_linear = hasattr(layer, "linear_attn")
    return Block(
        mixer_norm=_multiplier(layer.input_layernorm, is_hybrid),
        mixer=_deltanet(layer.linear_attn) if is_linear else _attention(layer.self_attn, is_hybrid),
        mlp_norm=_multiplier(layer.post_attention_layernorm, is_hybrid),
        gate_and_up=_linear(layer.mlp.gate_proj, layer.mlp.up_proj),
        down=_linear(layer.mlp.down_proj),
    )


def _attention(module: Any, is_hybrid: bool) -> Attention:
    has_norms = hasattr(module, "q_norm")
    return Attention(
        project=_linear(module.q_proj, module.k_proj, module.v_proj),
        output=_linear(module.o_proj),
        query_norm=_multiplier(module.q_norm, is_hybrid) if has_norms else None,
        key_norm=_multiplier(module.k_norm, is_hybrid) if has_norms else None,
        heads=module.o_proj.in_features // module.head_dim,
        kv_heads=module.k_proj.out_features // module.head_dim,
        head_dim=module.head_dim,
        is_gated=is_hybrid,
    )


def _deltanet(module: Any) -> DeltaNet:
    return DeltaNet(
        project=_linear(module.in_proj_qkv, module.in_proj_z, module.in_proj_b, module.in_proj_a),
        output=_linear(module.out_proj),
        convolution=module.conv1d.weight.data[:, 0].T.contiguous(),
        decay_rate=-module.A_log.data.float().exp(),
        decay_bias=module.dt_bias.data.float(),
        norm=_multiplier(module.norm, is_zero_centred=False),
        heads=module.num_v_heads,
        key_heads=module.num_k_heads,
        key_dim=module.head_k_dim,
        value_dim=module.head_v_dim,
    )
