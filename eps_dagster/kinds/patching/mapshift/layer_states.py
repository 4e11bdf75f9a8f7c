"""Take one layer's stored states to the device, and average each context's and pair's answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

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
        early, late = slice(stored.num_early), slice(stored.num_early, None)
        means = _mean(draws, is_present)
        squares = torch.stack([(means - draw).square_().sum(dim=1) for draw in draws])
        counts = is_present.sum(dim=0, dtype=torch.float64)
        return cls(
            torch.as_tensor(stored.contexts, device=device).double(),
            Targets(means, counts, squares.where(is_present, 0).sum(dim=0)),
            _mean(draws[early], is_present[early]),
            _mean(draws[late], is_present[late]),
            {arm: _mean(*_uploaded(answers, device)) for arm, answers in stored.patched.items()},
        )


def _uploaded(answers: StoredAnswers, device: str) -> tuple[Tensor, Tensor]:
    states, is_present = (torch.as_tensor(part, device=device) for part in answers)
    return states, is_present


def _mean(draws: Tensor, is_present: Tensor) -> Tensor:
    total = draws.new_zeros(draws.shape[1:], dtype=torch.float64)
    for draw in draws:  # a sum would first widen them all
        total += draw
    return total.div_(is_present.sum(dim=0)[:, None])
