"""Take one layer's stored states to the device, and average each context's and pair's answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from eps_dagster.kinds.patching.mapshift.products import squared_lengths
from eps_dagster.kinds.patching.mapshift.reading import StoredAnswers, StoredLayer
from eps_dagster.kinds.patching.mapshift.ridge import Targets


@dataclass(frozen=True, eq=False)
class LayerStates:
    """All are in float64. A mean over no answer is NaN."""

    contexts: Tensor  # [contexts, hidden]
    answers: Targets
    early_floor: Tensor  # [contexts, hidden]: the mean of the first half of the anchor draws
    late_floor: Tensor  # and of the rest
    patched: Mapping[str, Tensor]  # by arm: [pairs, hidden], over all cells

    @classmethod
    def of(cls, stored: StoredLayer, device: str) -> Self:
        draws, is_present = _uploaded(stored.anchors, device)
        split, counts = stored.num_early, is_present.sum(dim=0, dtype=torch.float64)
        early, late = _sum(draws[:split]), _sum(draws[split:])
        means = (early + late).div_(counts[:, None])
        squares = torch.stack([squared_lengths(draw.sub_(means)) for draw in _widened(draws)])
        patched = {}
        for arm, answers in stored.patched.items():
            reached, is_answered = _uploaded(answers, device)
            patched[arm] = _sum(reached).div_(is_answered.sum(dim=0)[:, None])
        return cls(
            torch.as_tensor(stored.contexts, device=device).double(),
            Targets(means, counts, squares.where(is_present, 0).sum(dim=0)),
            early.div_(is_present[:split].sum(dim=0)[:, None]),
            late.div_(is_present[split:].sum(dim=0)[:, None]),
            patched,
        )


def _uploaded(answers: StoredAnswers, device: str) -> tuple[Tensor, Tensor]:
    states, is_present = (torch.as_tensor(part, device=device) for part in answers)
    return states, is_present


def _sum(draws: Tensor) -> Tensor:
    total = draws.new_zeros(draws.shape[1:], dtype=torch.float64)
    for draw in _widened(draws):
        total += draw
    return total


def _widened(draws: Tensor) -> Iterator[Tensor]:
    """Yield each in float64, in one buffer. On a CPU, new memory costs more than the sums do."""
    return map(draws.new_empty(draws.shape[1:], dtype=torch.float64).copy_, draws)
