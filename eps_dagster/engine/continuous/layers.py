"""These records say how each block looks at earlier tokens, which is all that the cache needs."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Attention:
    kv_heads: int
    head_dim: int
    scale: float  # of the product of a query and a key
    window: int | None  # how many tokens a token sees, itself included
    softcap: float | None  # scores become softcap * tanh(score / softcap)
    sinks: Tensor | None  # [heads], float32: the score of a key whose value is zero


@dataclass(frozen=True, eq=False)
class DeltaNet:
    """Qwen3.5's linear attention is a short convolution followed by the gated delta rule. Its input
    has queries, keys and values (together `channels`), then gates, strengths and decays."""

    convolution: Tensor  # [taps, channels], oldest tap first
    decay_rate: Tensor  # [heads], float32, negative
    decay_bias: Tensor  # [heads], float32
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


Layer = Attention | DeltaNet
