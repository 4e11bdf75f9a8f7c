"""The published map from context to answer states is a ridge with its penalty chosen by GCV.

The rows of the regression are draws, and a context's draws share their input. So the fit equals a
weighted one on the contexts' means, solved here in the dual: a matrix of contexts by contexts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from eps_dagster.kinds.patching.mapshift.layout import Floats, Indices
from eps_dagster.kinds.patching.mapshift.products import symmetric_product
from eps_dagster.kinds.patching.settings.mapshift import RidgeSettings

_SD_OFFSET = 1e-9


@dataclass(frozen=True, eq=False)
class Targets:
    """This is all that the fit needs of each context's draws."""

    means: Tensor  # [contexts, hidden]
    counts: Tensor  # [contexts], each at least 1
    scatter: Tensor  # [contexts]: the draws' summed squared distance from their mean

    @cached_property
    def gram(self) -> Tensor:
        """The folds share it. It is centred, so that a large common offset costs no precision."""
        centred = self.means - self.means.mean(dim=0)
        return symmetric_product(centred, centred)


@dataclass(frozen=True)
class Fit:
    n_rows: int
    penalty: float
    dof: float
    is_capped: bool  # GCV alone would have left more degrees of freedom than are allowed


def standardise(inputs: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Standardise over all draws, in place, and multiply each context by the root of its draws.
    Return the result, the centre and the scale."""
    n = counts.sum()
    centre = counts @ inputs / n
    design = inputs.sub_(centre).mul_(counts.sqrt()[:, None])
    scale = (design.square().sum(dim=0) / n).sqrt() + _SD_OFFSET
    return design.div_(scale), centre, scale


def kernel_spectrum(design: Tensor) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues and eigenvectors of `design @ design.T`."""
    values, vectors = torch.linalg.eigh(symmetric_product(design, design))
    return values.clamp(min=0), vectors


def fit_and_predict(
    inputs: Tensor, targets: Targets, train: Indices, queries: Tensor, settings: RidgeSettings
) -> tuple[Tensor, Fit]:
    """Fit on the contexts `train` of `inputs` [contexts, hidden], and map `queries`."""
    rows = torch.as_tensor(train, device=inputs.device)
    counts = targets.counts[rows]
    n = counts.sum()
    design, centre, scale = standardise(inputs[rows], counts)
    spectrum, basis = kernel_spectrum(design)

    # Column k, applied to the means, centres and weights them and projects them on eigenvector k.
    readers = basis * counts.sqrt()[:, None]
    readers -= torch.outer(counts / n, readers.sum(dim=0))
    energy = (readers * (targets.gram[rows[:, None], rows] @ readers)).sum(dim=0)
    scatter = float(targets.scatter[rows].sum())
    fit = _choose_penalty(spectrum.cpu().numpy(), energy.cpu().numpy(), scatter, int(n), settings)

    kernel = ((queries - centre) / scale) @ design.T
    weights = (kernel @ basis / (spectrum + fit.penalty)) @ readers.T + counts / n
    return weights @ targets.means[rows], fit


def out_of_fold(
    inputs: Tensor, targets: Targets, folds: Indices, settings: RidgeSettings
) -> tuple[Tensor, dict[int, Fit]]:
    """Predict each context's answer state with a map that saw nothing of its fold."""
    predicted, fits = torch.empty_like(targets.means), {}
    for fold in np.unique(folds).tolist():
        held = torch.as_tensor(np.flatnonzero(folds == fold), device=inputs.device)
        predicted[held], fits[fold] = fit_and_predict(
            inputs, targets, np.flatnonzero(folds != fold), inputs[held], settings
        )
    return predicted, fits


def identity_with_bias(inputs: Tensor, targets: Targets, groups: np.ndarray) -> Tensor:
    """Predict the context's own state plus the mean of answer minus context over the other groups'
    draws. There must be two groups."""
    return mean_elsewhere(targets.means - inputs, targets.counts, groups).add_(inputs)


def mean_elsewhere(states: Tensor, counts: Tensor, groups: np.ndarray) -> Tensor:
    """Return for each context the mean of `states` over the draws of all groups but its own."""
    names, numbers = np.unique(groups, return_inverse=True)
    weights = torch.as_tensor(groups != names[:, None], device=states.device) * counts
    means = weights @ states / weights.sum(dim=1, keepdim=True)
    return means[torch.as_tensor(numbers, device=states.device)]


def _choose_penalty(
    spectrum: Floats, energy: Floats, scatter: float, n: int, settings: RidgeSettings
) -> Fit:
    penalties = settings.penalties
    unfitted = penalties[:, None] / (spectrum + penalties[:, None])
    dof = (1 - unfitted).sum(axis=1)
    score = (scatter + unfitted**2 @ energy) / (n - dof) ** 2
    # The degrees of freedom fall as the penalty rises, so the allowed penalties are the last ones.
    first = min(int((dof > settings.max_dof_share * n).sum()), len(penalties) - 1)
    best = first + int(score[first:].argmin())
    is_capped = dof[score.argmin()] > settings.max_dof_share * n
    return Fit(n, float(penalties[best]), float(dof[best]), bool(is_capped))
