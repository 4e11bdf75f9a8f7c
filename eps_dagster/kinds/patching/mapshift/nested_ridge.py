"""The calibrated map is a ridge whose penalty is chosen on held-out carriers.

With M the matrix that takes the targets to the residuals of a fit on all contexts, the residuals of
the contexts h under a fit without them are M[h, h]^-1 M[h] y. So one eigendecomposition serves
every fold, and every inner fold.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import torch
from torch import Tensor

from eps_dagster.kinds.patching.mapshift.layout import Floats, Indices
from eps_dagster.kinds.patching.mapshift.products import symmetric_product
from eps_dagster.kinds.patching.mapshift.ridge import Fit, Targets, kernel_spectrum, standardise
from eps_dagster.kinds.patching.settings.mapshift import RidgeSettings

_MAX_INNER_FOLDS = 12  # more folds are grouped to choose the penalty, since every two take a solve


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """It decomposes the contexts, standardised without their answers and weighted by draws."""

    values: Tensor
    vectors: Tensor
    intercept: Tensor  # the unit vector of the weights' roots, along which the fit has no penalty

    @classmethod
    def of(cls, inputs: Tensor, counts: Tensor) -> Self:
        design, _, _ = standardise(inputs.clone(), counts)
        return cls(*kernel_spectrum(design), (counts / counts.sum()).sqrt())

    def residual_matrix(self, penalty: float) -> Tensor:
        root = self.vectors * (penalty / (self.values + penalty)).sqrt()
        return symmetric_product(root, root).addr_(self.intercept, self.intercept, alpha=-1)


def held_out_weights(
    inputs: Tensor, targets: Targets, folds: Indices, settings: RidgeSettings
) -> tuple[Tensor, dict[int, Fit]]:
    """Return the [contexts, contexts] that takes the mean answers to their predictions. Neither a
    context's weights nor its penalty depend on the answers of its fold."""
    spectrum, roots = _Spectrum.of(inputs, targets.counts), targets.counts.sqrt()
    # The kernel grows with the width, so a fixed range would be too low for a wide model.
    penalties = settings.penalties * inputs.shape[1]
    groups = np.unique(folds, return_inverse=True)[1] % _MAX_INNER_FOLDS
    gram, inner = targets.gram * torch.outer(roots, roots), _InnerFolds(groups, inputs.device)
    errors = [inner.errors(spectrum.residual_matrix(each), gram) for each in penalties.tolist()]
    chosen = penalties[np.argmin(errors, axis=0)][groups]

    weights, fits, counts = torch.empty_like(gram), {}, targets.counts.cpu().numpy()
    for penalty in np.unique(chosen).tolist():
        residuals = spectrum.residual_matrix(penalty)
        for fold in np.unique(folds[chosen == penalty]).tolist():
            held = torch.as_tensor(np.flatnonzero(folds == fold), device=inputs.device)
            own = residuals[held]
            rows = torch.linalg.solve(own[:, held], own)
            weights[held] = -rows.index_fill(1, held, 0) * roots / roots[held, None]
            unfitted = float(residuals.trace() - (rows * own).sum())
            dof = len(folds) - len(held) - 1 - unfitted
            fits[fold] = Fit(int(counts[folds != fold].sum()), penalty, dof, is_capped=False)
    return weights, dict(sorted(fits.items()))


class _InnerFolds:
    """Every two groups are held out together, and those of equal sizes are solved in one batch."""

    def __init__(self, groups: Indices, device: torch.device) -> None:
        self._count = groups.max() + 1
        members = [np.flatnonzero(groups == group) for group in range(self._count)]
        alike = defaultdict(list)
        for first, second in combinations(range(self._count), 2):
            alike[len(members[first]), len(members[second])].append((first, second))
        self._batches = []
        for (size, _), pairs in alike.items():
            held = np.array([[*members[first], *members[second]] for first, second in pairs])
            self._batches.append((np.transpose(pairs), size, torch.as_tensor(held, device=device)))

    def errors(self, residuals: Tensor, gram: Tensor) -> Floats:
        """Return [groups]: without each, the squared error of holding out every other in turn."""
        products, errors = symmetric_product(residuals @ gram, residuals), np.zeros(self._count)
        for (first, second), size, held in self._batches:
            block = held[:, :, None], held[:, None, :]
            inverse = torch.linalg.inv(residuals[block])
            squares = (inverse @ products[block]).mul_(inverse).sum(dim=2).cpu().numpy()
            np.add.at(errors, second, squares[:, :size].sum(axis=1))
            np.add.at(errors, first, squares[:, size:].sum(axis=1))
        return errors
