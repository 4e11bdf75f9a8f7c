"""The calibrated probe is a ridge regression on the side, with an exact permutation test.

Its null moves states between value-pairs, so every relabelling has a kernel of its own. Ridge makes
that cheap: one inverse gives the fits of all folds.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eps_dagster.kinds.patching.bank.contexts import value_pair_name
from eps_dagster.kinds.patching.probe.design import ProbeDesign
from eps_dagster.kinds.patching.probe.logistic import (
    SAME_AUC,
    SAME_STATE,
    ProbeFit,
    linear_kernel,
    pooled_auc,
    tail_size,
)
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings

_MIN_L2 = 1e-6  # keeps the kernel invertible where there are more states than features
_BLOCK = 2**18  # kernel entries solved at once


@dataclass(frozen=True, eq=False)
class Kernels:
    """These are all that a probe needs of a unit's states. Neither part depends on the labels."""

    products: Tensor  # [layers, states, states], with a constant feature for the bias
    first_twins: Tensor  # [layers, states]: the first state that differs from each by rounding only

    @classmethod
    def of(cls, states: NDArray[np.floating]) -> Self:
        """`states` is [states, layers, hidden]."""
        if not np.isfinite(states).all():
            raise ValueError("the states of a probe are not all finite")
        products, twins = [], []
        for at_layer in np.moveaxis(states, 1, 0):
            layer = torch.from_numpy(at_layer.astype(np.float64))
            is_twin = torch.cdist(layer, layer) <= SAME_STATE * layer.norm(dim=1, keepdim=True)
            twins.append(is_twin.byte().argmax(dim=1))
            products.append(linear_kernel(layer[twins[-1]]) + 1)
        return cls(torch.stack(products), torch.stack(twins))


class PermutationTest(NamedTuple):
    """Both are None where no AUC could have been significant."""

    p_value: float | None = None
    band: float | None = None  # p is at most the level exactly where the AUC is above this


def fit_ridge_probe(design: ProbeDesign, kernels: Kernels, settings: ProbeSettings) -> ProbeFit:
    """Find the leave-one-carrier-out AUC by layer, and test the best against relabelled data."""
    orders = torch.from_numpy(design.relabellings(settings))
    curves: dict[str, NDArray[np.float64]] = {}
    for values, by_carrier in design.pairs.items():
        sides = orders[:, torch.tensor(list(by_carrier.values()))]
        by_layer = []
        for layer in range(len(kernels.products)):
            side_a, side_b = held_out_scores(kernels, layer, sides, sides, settings).unbind(dim=-1)
            by_layer.append(pooled_auc(side_b, side_a))
        curves[value_pair_name(*values)] = np.stack(by_layer, axis=1)

    mean_curves = np.mean(list(curves.values()), axis=0)
    p_value, band = permutation_test(mean_curves.max(axis=1), design, settings)
    true_curves = {name: curve[0] for name, curve in curves.items()}
    return ProbeFit(mean_curves, true_curves, band, p_value, is_exact=True)


def permutation_test(
    aucs: NDArray[np.float64], design: ProbeDesign, settings: ProbeSettings
) -> PermutationTest:
    """`aucs` is [labellings], the true one first. It counts as one of them, and so does a tie."""
    band = float(np.sort(aucs)[-1 - tail_size(len(aucs), settings)])
    if design.smallest_p > settings.alpha or not settings.alpha or band >= 1 - SAME_AUC:
        return PermutationTest()
    return PermutationTest(float(np.mean(aucs >= aucs[0] - SAME_AUC)), band)


def held_out_scores(
    kernels: Kernels, layer: int, trained: Tensor, tested: Tensor, settings: ProbeSettings
) -> Tensor:
    """Score each carrier's `tested` states, from a probe trained on the other carriers to give -1
    to the first of their `trained` states and 1 to the second. All are [labellings, carriers,
    2]."""
    size = max(1, _BLOCK // trained[0].numel() ** 2)
    blocks = zip(trained.split(size), tested.split(size), strict=True)
    l2 = max(settings.l2, _MIN_L2)
    scores = torch.cat([_solve(kernels.products[layer], *block, l2) for block in blocks])
    # One state gets one score. Left to rounding, the tie would fall to the order of the rows.
    first, second = kernels.first_twins[layer][tested].unbind(dim=-1)
    return torch.where((first == second)[..., None], scores[..., :1], scores)


def _solve(kernel: Tensor, trained: Tensor, tested: Tensor, l2: float) -> Tensor:
    """Minimise the mean squared error + l2 |w|^2. With G the inverse of the penalised kernel and c
    = G y, the fit without the rows h has the coefficients c - G[:, h] G[h, h]^-1 c[h]."""
    count, carriers, _ = trained.shape
    rows, n = trained.flatten(1), 2 * carriers
    penalised = kernel[rows[:, :, None], rows[:, None, :]]
    penalised.diagonal(dim1=1, dim2=2).add_(l2 * (n - 2))
    inverse = torch.linalg.inv(penalised).contiguous()
    whole = inverse @ kernel.new_tensor([-1, 1]).repeat(carriers)

    own = inverse.view(count, carriers, 2, carriers, 2).diagonal(dim1=1, dim2=3)
    aa, ab, bb = own[:, 0, 0], own[:, 0, 1], own[:, 1, 1]  # each [labellings, carriers]
    a, b = whole[:, 0::2], whole[:, 1::2]
    residuals = torch.stack([bb * a - ab * b, aa * b - ab * a], -1) / (aa * bb - ab**2)[..., None]
    removed = (inverse.view(count, carriers, 2, n) * residuals[..., None]).sum(dim=2)
    coefficients = whole[:, None] - removed  # [labellings, folds, n]
    return (kernel[tested[..., None], rows[:, None, None]] * coefficients[:, :, None]).sum(dim=-1)
