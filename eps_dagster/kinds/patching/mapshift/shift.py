"""Compare the predicted and the realised shift of the answer state by their cosine."""

import numpy as np
import torch
from torch import Tensor

from eps_dagster.kinds.patching.mapshift.layout import (
    NO_PARTNER,
    SHARED_TRAINING,
    CellPairs,
    Floats,
    Indices,
)
from eps_dagster.kinds.patching.mapshift.tables import mean_present

_MIN_CARRIERS = 5  # four have nine derangements, which are too few for a band


def directions(shifts: Tensor) -> Tensor:
    """Scale [pairs, hidden] to length 1, with NaN where a shift is missing or zero."""
    return shifts / shifts.norm(dim=1, keepdim=True)


def cosines(predicted: Tensor, realised: Tensor) -> Floats:
    """Return [pairs] from two sets of `directions`."""
    return torch.einsum("ph,ph->p", predicted.double(), realised).cpu().numpy()


def deranged_cosines(predicted: Tensor, realised: Tensor, partners: Indices) -> Floats:
    """Return [draws]: a cell's mean cosine when each pair takes its partner's prediction."""
    return _mean_at(directions(realised) @ directions(predicted).T, partners)


def exchanged_cosines(
    cell: CellPairs,
    predicted: Tensor,
    weights: Tensor,
    answers: Tensor,
    realised: Tensor,
    partners: Indices,
) -> Floats:
    """Return `deranged_cosines`, corrected to be the null of a pair's own held-out prediction.

    A partner's map was trained on the pair's own anchors. Here it gets the partner's in their
    place. `weights` [pairs, contexts] takes `answers` to the `predicted` shifts.
    """
    if (size := cell.carriers.max() + 1) < _MIN_CARRIERS:
        return np.full(len(partners), np.nan)
    contexts = np.full((size, cell.values.max() + 1), NO_PARTNER)
    contexts[cell.carriers[:, None], cell.values] = np.stack([cell.a, cell.b], axis=1)
    places, carriers = (
        torch.as_tensor(x, device=answers.device) for x in (contexts, cell.carriers)
    )
    is_present = places != NO_PARTNER
    # [carriers, values, hidden]. A missing one takes its value's mean.
    anchors = answers[places].where(is_present[..., None], 0)
    anchors = anchors.where(is_present[..., None], anchors.sum(0) / is_present.sum(0)[:, None])

    by_carrier = torch.argsort(carriers, stable=True)
    own_shifts = directions(realised)[by_carrier].split(np.bincount(cell.carriers).tolist())
    on_anchors = (weights[:, places] * is_present).unbind(dim=1)  # each [pairs, values]
    partners_answers, rows = anchors[carriers], []
    for own, on_own, own_answers in zip(own_shifts, on_anchors, anchors, strict=True):
        exchanged = predicted + (on_own[:, None] @ partners_answers)[:, 0] - on_own @ own_answers
        rows.append(own @ directions(exchanged).T)
    drawn = _mean_at(torch.cat(rows)[by_carrier.argsort()], partners)
    # Derangements vary less than new carriers would, and their mean has an error of its own.
    centre, spread = mean_present(drawn, axis=0), SHARED_TRAINING * np.sqrt(size / (size - 3))
    return centre + spread * (drawn - centre)


def _mean_at(table: Tensor, partners: Indices) -> Floats:
    """Average `table` [realised pair, predicted pair] at each draw's partners, into [draws]."""
    drawn = table.cpu().numpy()[np.arange(len(table)), partners]
    return mean_present(np.where(partners == NO_PARTNER, np.nan, drawn), axis=1)
