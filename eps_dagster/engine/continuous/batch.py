"""A batch holds one forward pass's tokens: runs from different rows, end to end, unpadded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eps_dagster.engine.transfer import upload


@dataclass(frozen=True)
class Batch:
    tokens: Tensor  # [tokens]
    positions: Tensor  # [tokens]
    slots: Tensor  # [tokens]
    bounds: Tensor  # [runs + 1]: run i is tokens bounds[i] to bounds[i + 1], all of one slot
    ages: Tensor | None = None  # [tokens]: steps since the row's prefill. None in a prefill.


@dataclass(frozen=True)
class Prompt:
    """These tokens go into a slot, whose cache already holds those before `start`."""

    slot: int
    tokens: tuple[int, ...]
    start: int


def pack(
    prompts: Sequence[Prompt], max_tokens: int, device: torch.device
) -> Iterator[tuple[Batch, NDArray[np.int64], NDArray[np.int64]]]:
    """Cut the prompts, in order, into passes of even size. With each comes, on the host, every
    token's prompt and position."""
    lengths = [len(prompt.tokens) - prompt.start for prompt in prompts]
    columns = np.stack(
        [
            np.concatenate([prompt.tokens[prompt.start :] for prompt in prompts]),
            np.concatenate([np.arange(prompt.start, len(prompt.tokens)) for prompt in prompts]),
            np.repeat([prompt.slot for prompt in prompts], lengths),
            np.repeat(np.arange(len(prompts)), lengths),
        ]
    )
    for part in np.array_split(columns, -(-sum(lengths) // max_tokens), axis=1):
        # Apart, so that each is aligned: Triton compiles anew for every pattern of alignment.
        tokens, positions, slots = (upload(column, device) for column in part[:3])
        owners = part[3]
        bounds = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
        yield Batch(tokens, positions, slots, upload(bounds, device)), owners, part[1]
