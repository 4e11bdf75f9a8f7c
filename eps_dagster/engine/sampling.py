"""Draw from the full softmax, with noise that depends only on a rollout's stream and step.

The Gumbel-max trick is applied twice: to choose a block of the vocabulary by its total mass, and
then a token within it. That is exact and needs a few hundred random numbers instead of one per
token. Inverting the cumulative distribution would need only one, but there the rounding that comes
with a different batch shifts every boundary in the tail, and changes about one draw in a hundred.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK = 256
NEVER = -1  # a `stop_at` that no step reaches

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)


def _shift(bits: Tensor, places: int) -> Tensor:
    """Shift right logically, since torch's own shift extends the sign."""
    return (bits >> places) & ((1 << (64 - places)) - 1)


def splitmix64(seeds: Tensor, counters: Tensor) -> Tensor:
    """Return output number `counters` of the SplitMix64 generator, in wrapping int64 arithmetic."""
    bits = seeds + (counters + 1) * _GOLDEN
    bits = (bits ^ _shift(bits, 30)) * _MULTIPLIERS[0]
    bits = (bits ^ _shift(bits, 27)) * _MULTIPLIERS[1]
    return bits ^ _shift(bits, 31)


def gumbel(seeds: Tensor, counters: Tensor) -> Tensor:
    uniform = (_shift(splitmix64(seeds, counters), 12).double() + 0.5) * 2.0**-52
    return -torch.log(-torch.log(uniform)).float()


def block_scores(logits: Tensor, temperatures: Tensor) -> Tensor:
    """Return [rows, blocks]: each block's log mass, or its largest logit in a greedy row."""
    is_sampled = temperatures[:, None] > 0
    scaled = logits.float() / torch.where(is_sampled, temperatures[:, None], 1.0)
    if spare := -logits.shape[1] % BLOCK:
        scaled = F.pad(scaled, (0, spare), value=-torch.inf)
    blocks = scaled.unflatten(1, (-1, BLOCK))
    return torch.where(is_sampled, blocks.logsumexp(2), blocks.amax(2))


def sample(
    logits: Tensor,
    streams: Tensor,
    steps: Tensor,
    temperatures: Tensor,
    score_blocks: Callable[[Tensor, Tensor], Tensor] = block_scores,
) -> Tensor:
    """Draw one token per row of `logits` [rows, vocabulary]. The other tensors are [rows]."""
    vocabulary = logits.shape[1]
    scores = score_blocks(logits, temperatures)
    counters = torch.arange(BLOCK + scores.shape[1], device=logits.device)
    # Hashing the stream first keeps related streams, such as 1, 2 and 3, from sharing noise.
    seeds = splitmix64(splitmix64(streams, torch.zeros_like(streams)), steps)
    is_sampled = temperatures[:, None] > 0
    noise = gumbel(seeds[:, None], counters) * is_sampled

    block = (scores + noise[:, BLOCK:]).argmax(1, keepdim=True)
    tokens = block * BLOCK + counters[:BLOCK]
    inside = logits.gather(1, tokens.clamp(max=vocabulary - 1)).float()
    inside = inside / torch.where(is_sampled, temperatures[:, None], 1.0) + noise[:, :BLOCK]
    choice = inside.masked_fill(tokens >= vocabulary, -torch.inf).argmax(1, keepdim=True)
    return tokens.gather(1, choice)[:, 0]
