"""The calibrated map is a ridge whose penalty is chosen on held-out carriers.

With M the matrix that takes the targets to the residuals of a fit on all contexts, the residuals of
the contexts h under a fit without them are M[h, h]^-1 M[h] y. So one eigendecomposition serves
every fold, and every inner fold.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.linalg import eigh

from eps_dagster.kinds.patching.mapshift.ridge import Fit, Floats, Indices, Targets, standardised
from eps_dagster.kinds.patching.settings.mapshift import RidgeSettings

MIN_FOLDS = 3  # to predict, to choose the penalty on, and to fit
_MAX_INNER_FOLDS = 12  # more folds are grouped to choose the penalty, since every two take a solve


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """It decomposes the contexts, standardised without their answers and weighted by draws."""

    values: Floats
    vectors: Floats
    intercept: Floats  # the unit vector of the weights' roots, along which the fit has no penalty

    @classmethod
    def of(cls, inputs: Floats, counts: Floats) -> Self:
        design, _, _ = standardised(inputs, counts)
        values, vectors = eigh(design @ design.T, driver="evd", overwrite_a=True)
        return cls(values.clip(min=0), vectors, np.sqrt(counts / counts.sum()))

    def residual_matrix(self, penalty: float) -> Floats:
        root = self.vectors * np.sqrt(penalty / (self.values + penalty))
        return root @ root.T - np.outer(self.intercept, self.intercept)


def held_out_weights(
    inputs: Floats, targets: Targets, folds: Indices, settings: RidgeSettings
) -> tuple[Floats, dict[int, Fit]]:
    """Return the [contexts, contexts] that takes the mean answers to their predictions. Neither a
    context's weights nor its penalty depend on the answers of its fold."""
    spectrum, roots = _Spectrum.of(inputs, targets.counts), np.sqrt(targets.counts)
    # The kernel grows with the width, so a fixed range would be too low for a wide model.
    penalties = settings.penalties * inputs.shape[1]
    groups = np.unique(folds, return_inverse=True)[1] % _MAX_INNER_FOLDS
    gram = targets.gram * np.outer(roots, roots)
    errors = [_inner_errors(spectrum.residual_matrix(each), gram, groups) for each in penalties]
    chosen = penalties[np.argmin(errors, axis=0)][groups]

    weights, fits = np.empty_like(gram), {}
    for penalty in np.unique(chosen).tolist():
        residuals = spectrum.residual_matrix(penalty)
        for fold in np.unique(folds[chosen == penalty]).tolist():
            held = np.flatnonzero(is_held := folds == fold)
            rows = np.linalg.solve(residuals[np.ix_(held, held)], residuals[held])
            weights[held] = np.where(is_held, 0, -rows) * roots / roots[held, None]
            unfitted = np.trace(residuals) - np.vdot(rows, residuals[held])
            dof = float(len(folds) - len(held) - 1 - unfitted)
            fits[fold] = Fit(int(targets.counts[~is_held].sum()), penalty, dof, is_capped=False)
    return weights, dict(sorted(fits.items()))


def _inner_errors(residuals: Floats, gram: Floats, groups: Indices) -> Floats:
    """Return [groups]: without each, the squared error of holding out every other in turn."""
    products = residuals @ gram @ residuals
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    errors = np.zeros(len(members))
    for first, second in combinations(range(len(members)), 2):
        held = np.concatenate([members[first], members[second]])
        inverse = np.linalg.inv(residuals[held[:, None], held])
        squares = np.vecdot(inverse @ products[held[:, None], held], inverse)
        errors[second] += squares[: len(members[first])].sum()
        errors[first] += squares[len(members[first]) :].sum()
    return errors
