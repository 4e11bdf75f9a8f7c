"""Fit the published probe, which holds out a carrier. The calibrated one shares its helpers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eps_dagster.kinds.patching.probe.solver import held_out_logits
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings

_MIN_STD = 1e-6
# States closer than this, relative to their norm, differ by float32 rounding alone. Standardising
# would blow that up to unit variance, and it can follow the side, through padding or batching.
SAME_STATE = 1e-5
# AUCs are ratios of small integers, but two equal means of them can differ in the last bit.
SAME_AUC = 1e-12


@dataclass(eq=False)
class ProbeFit:
    """A fit holds the probe's results for one cell at one slot."""

    mean_curves: NDArray[np.float64]  # [labellings, layers], over value-pairs; the true one first
    auc_by_value_pair: dict[str, NDArray[np.float64]]  # each [layers]
    # The upper percentile of each permutation's own best layer. None if no AUC could be positive.
    band: float | None
    p_value: float | None = None
    is_exact: bool = False  # whether it was tested as the calibrated estimators do

    def __post_init__(self) -> None:
        self.auc, self.null_auc = self.mean_curves[0], self.mean_curves[1:]
        self.max_auc = float(self.auc.max())
        self.best_layer = int(np.argmax(self.auc >= self.max_auc - SAME_AUC))  # the first of ties
        self.positive = None if self.band is None else self.max_auc > self.band + SAME_AUC

    def layer_bands(self, settings: ProbeSettings) -> list[list[float]]:
        """Return [layers, 2]. An exact band counts the true labelling, and ends at drawn values."""
        if not self.is_exact:
            ends = [100 - settings.band_percentile, settings.band_percentile]
            return np.percentile(self.null_auc, ends, axis=0).T.tolist()
        ordered = np.sort(self.mean_curves, axis=0)
        beyond = tail_size(len(ordered), settings)
        return ordered[[beyond, -1 - beyond]].T.tolist()


def tail_size(labellings: int, settings: ProbeSettings) -> int:
    """Return how many of the labellings may lie beyond a band's end."""
    return math.floor(settings.alpha * labellings + SAME_AUC)


def fit_probe(states: Mapping[str, Tensor], settings: ProbeSettings) -> ProbeFit:
    """Find the leave-one-carrier-out AUC by layer, and test the best against relabelled data.

    `states` maps each value-pair to [carriers, 2, layers, hidden], side A before side B. Each is
    relabelled independently, unless it mirrors another, as the two directions of a two-value cell
    do. Those hold the same evidence, and relabelling them apart would narrow the band.
    """
    _check(states)
    rng = np.random.default_rng(settings.seed)
    curves: dict[str, NDArray[np.float64]] = {}
    for name in sorted(states):
        mirrors = [other for other in curves if torch.equal(states[other].flip(1), states[name])]
        if mirrors:
            curves[name] = curves[mirrors[0]]
            continue
        swaps = rng.random((settings.permutations, len(states[name]))) < 0.5
        true_labels = np.zeros_like(swaps[:1])
        curves[name] = held_out_auc(states[name], np.vstack([true_labels, swaps]), settings)

    mean_curves = np.mean(list(curves.values()), axis=0)
    band = float(np.percentile(mean_curves[1:].max(axis=1), settings.band_percentile))
    return ProbeFit(mean_curves, {name: curves[name][0] for name in states}, band)


def held_out_auc(
    states: Tensor, swaps: NDArray[np.bool_], settings: ProbeSettings
) -> NDArray[np.float64]:
    """Return a value-pair's AUC as [labellings, layers], pooled over all folds' held-out logits.

    Side B is the positive class, except where `swaps` [labellings, carriers] is true.
    """
    are_twins = _are_twins(*states.double().unbind(dim=1)).T  # [layers, carriers]
    if are_twins.all():
        return np.full((len(swaps), len(are_twins)), 0.5)

    kernels = layer_kernels(states)
    are_alike = torch.equal(states[1:], states[:-1])  # as is usual at prefix-end
    side_a, side_b = held_out_logits(kernels, swaps, settings, are_alike=are_alike).unbind(dim=-1)
    # One state gets one logit. Left to rounding, the tie would fall to the order of the rows.
    side_b = torch.where(are_twins, side_a, side_b)
    is_swapped = torch.as_tensor(swaps, device=states.device)[:, None, :]
    positives = torch.where(is_swapped, side_a, side_b)
    negatives = torch.where(is_swapped, side_b, side_a)
    return pooled_auc(positives, negatives)


def _are_twins(side_a: Tensor, side_b: Tensor) -> Tensor:
    return (side_a - side_b).norm(dim=-1) <= SAME_STATE * side_a.norm(dim=-1)


def layer_kernels(states: Tensor) -> Tensor:
    """Return the published probe's [layers, contexts, contexts], in float32, from the states
    [carriers, values, layers, hidden]."""
    return linear_kernel(states.flatten(0, 1).transpose(0, 1).contiguous().double()).float()


def linear_kernel(contexts: Tensor) -> Tensor:
    """Return the kernel of features standardised over all contexts, held-out ones included.
    `contexts` is [..., contexts, hidden]."""
    features = contexts - contexts.mean(dim=-2, keepdim=True)
    variance = features.square().sum(dim=-2, keepdim=True) / (features.shape[-2] - 1)
    features /= variance.sqrt().clamp_min(_MIN_STD)
    return features @ features.mT / features.shape[-1]


def pooled_auc(positives: Tensor, negatives: Tensor) -> NDArray[np.float64]:
    """Return the chance that a positive outranks a negative on the last axis. A tie counts half."""
    positives, ordered = positives.contiguous(), negatives.contiguous().sort().values
    num_below = torch.searchsorted(ordered, positives, side="left")
    num_not_above = torch.searchsorted(ordered, positives, side="right")
    return (num_below + num_not_above).sum(dim=-1).cpu().numpy() / (2 * positives.shape[-1] ** 2)


def _check(states: Mapping[str, Tensor]) -> None:
    if not states:
        raise ValueError("a probe needs at least one value-pair")
    for name, sides in states.items():
        if sides.ndim != 4 or sides.shape[0] < 2 or sides.shape[1] != 2:
            raise ValueError(
                f"the states of {name!r} must be [2 or more carriers, 2, layers, hidden], "
                f"but are {tuple(sides.shape)}"
            )
        if not sides.isfinite().all():
            raise ValueError(f"the states of {name!r} are not all finite")
    if len({sides.shape[2:] for sides in states.values()}) > 1:
        raise ValueError("all value-pairs must have the same layers and width")
