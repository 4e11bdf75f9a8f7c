"""The published map from context to answer states is a ridge with its penalty chosen by GCV.

The rows of the regression are draws, and a context's draws share their input. So the fit equals a
weighted one on the contexts' means, solved here in the dual: a matrix of contexts by contexts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from eps_dagster.kinds.patching.settings.mapshift import RidgeSettings

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_SD_OFFSET = 1e-9


@dataclass(frozen=True, eq=False)
class Targets:
    """This is all that the fit needs of each context's draws."""

    means: Floats  # [contexts, hidden]
    counts: Floats  # [contexts], each at least 1
    scatter: Floats  # [contexts]: the draws' summed squared distance from their mean

    @cached_property
    def gram(self) -> Floats:
        """The folds share it. It is centred, so that a large common offset costs no precision."""
        centred = self.means - self.means.mean(axis=0)
        return centred @ centred.T


@dataclass(frozen=True)
class Fit:
    n_rows: int
    penalty: float
    dof: float
    is_capped: bool  # GCV alone would have left more degrees of freedom than are allowed


def standardised(inputs: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each context times the root of its draws, and the centre and scale of all draws."""
    n = counts.sum()
    centre = counts @ inputs / n
    design = inputs - centre
    design *= np.sqrt(counts)[:, None]
    scale = np.sqrt(np.einsum("ij,ij->j", design, design) / n) + _SD_OFFSET
    design /= scale
    return design, centre, scale


def fit_and_predict(
    inputs: Floats, targets: Targets, train: Indices, queries: Floats, settings: RidgeSettings
) -> tuple[Floats, Fit]:
    """Fit on the contexts `train` of `inputs` [contexts, hidden], and map `queries`."""
    counts = targets.counts[train]
    n, roots = counts.sum(), np.sqrt(counts)
    design, centre, scale = standardised(inputs[train], counts)
    spectrum, basis = eigh(design @ design.T, driver="evd", overwrite_a=True, check_finite=False)
    spectrum = spectrum.clip(min=0)

    # Column k, applied to the means, centres and weights them and projects them on eigenvector k.
    readers = basis * roots[:, None]
    readers -= np.outer(counts / n, readers.sum(axis=0))
    energy = np.einsum("ik,ik->k", readers, targets.gram[np.ix_(train, train)] @ readers)
    fit = _choose_penalty(spectrum, energy, targets.scatter[train].sum(), int(n), settings)

    kernel = ((queries - centre) / scale) @ design.T
    weights = (kernel @ basis / (spectrum + fit.penalty)) @ readers.T + counts / n
    return weights @ targets.means[train], fit


def out_of_fold(
    inputs: Floats, targets: Targets, folds: Indices, settings: RidgeSettings
) -> tuple[Floats, dict[int, Fit]]:
    """Predict each context's answer state with a map that saw nothing of its fold."""
    predicted, fits = np.empty_like(targets.means), {}
    for fold in np.unique(folds).tolist():
        is_held = folds == fold
        predicted[is_held], fits[fold] = fit_and_predict(
            inputs, targets, np.flatnonzero(~is_held), inputs[is_held], settings
        )
    return predicted, fits


def identity_with_bias(inputs: Floats, targets: Targets, groups: np.ndarray) -> Floats:
    """Predict the context's own state plus the mean of answer minus context over the other groups'
    draws. There must be two groups."""
    gaps, predicted = (targets.means - inputs) * targets.counts[:, None], inputs.copy()
    total, n = gaps.sum(axis=0), targets.counts.sum()
    for group in np.unique(groups):
        own = groups == group
        predicted[own] += (total - gaps[own].sum(axis=0)) / (n - targets.counts[own].sum())
    return predicted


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
