"""Test whether a probe that tells value b from a also tells b from c, which it has never seen."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from eps_dagster.kinds.patching.probe.design import ProbeDesign
from eps_dagster.kinds.patching.probe.logistic import layer_kernels, pooled_auc
from eps_dagster.kinds.patching.probe.ridge import (
    Kernels,
    PermutationTest,
    held_out_scores,
    permutation_test,
)
from eps_dagster.kinds.patching.probe.solver import trained_logits, without_each
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings

_MIN_CARRIERS = 3  # one to test, and two that choose its layer


def held_out_transfer(
    design: ProbeDesign, kernels: Kernels, settings: ProbeSettings
) -> tuple[float | None, PermutationTest]:
    """Return the AUC of b against c, averaged over chains (None without one), and its test.

    A carrier is scored at a layer, and by a probe, that only the other carriers chose. The best
    layer's AUC would lie well above a half on noise.
    """
    orders, found = torch.from_numpy(design.relabellings(settings)), []
    for chain in design.chains(_MIN_CARRIERS):
        states = orders[:, chain]  # [labellings, carriers, 3]
        best = torch.full(states.shape[:2], -torch.inf, dtype=torch.float64)
        scores = torch.zeros(*states.shape[:2], 2, dtype=torch.float64)
        for layer, kernel in enumerate(kernels.products):
            alignment = _alignment_elsewhere(kernel, states)
            own = held_out_scores(kernels, layer, states[..., :2], states[..., 1:], settings)
            scores = torch.where((alignment > best)[..., None], own, scores)
            best = best.maximum(alignment)
        found.append(pooled_auc(*scores.unbind(dim=-1)))
    if not found:
        return None, PermutationTest()
    aucs = np.mean(found, axis=0)
    return float(aucs[0]), permutation_test(aucs, design, settings)


def _alignment_elsewhere(kernel: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    """Sum (b - c) . (b - a) over every two other carriers, giving [labellings, carriers]."""
    a, b, c = states[:, None].unbind(dim=-1)
    products = kernel[b.mT, b] - kernel[b.mT, a] - kernel[c.mT, b] + kernel[c.mT, a]
    products.diagonal(dim1=1, dim2=2).zero_()
    return products.sum(dim=(1, 2))[:, None] - products.sum(dim=1) - products.sum(dim=2)


class TransferCurves(NamedTuple):
    """Each curve is the AUC of b against c, as [layers]."""

    shared: NDArray[np.float64]
    held_out: NDArray[np.float64]


def transfer_curves(states: torch.Tensor, settings: ProbeSettings) -> TransferCurves:
    """Compute the published transfer. `states` is [carriers, 3, layers, hidden]: a, b, then c.

    `shared` trains on all carriers, so the states of b that it is tested on are those that it was
    trained on, and a probe that only remembers them scores well. `held_out` tests each carrier
    with a probe trained on the others.
    """
    kernels = layer_kernels(states)
    contexts = torch.arange(3 * len(states), device=states.device).view(-1, 3)
    a_and_b, b_and_c = contexts[:, :2], contexts[:, 1:]

    def auc(train: torch.Tensor, test: torch.Tensor) -> NDArray[np.float64]:
        """Both are [folds, contexts]."""
        columns = train[:, None, :]
        seen, unseen = (kernels[:, rows[:, :, None], columns] for rows in (train, test))
        b, c = trained_logits(seen, unseen, settings).view(len(kernels), -1, 2).unbind(dim=-1)
        return pooled_auc(b, c)

    others = without_each(a_and_b)
    return TransferCurves(auc(a_and_b.reshape(1, -1), b_and_c.reshape(1, -1)), auc(others, b_and_c))
