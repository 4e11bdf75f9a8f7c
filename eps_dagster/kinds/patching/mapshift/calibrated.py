"""Compute the reads of the map with bands and intervals that hold their confidence level."""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from eps_dagster.kinds.patching.mapshift.battery import Battery, FittedMap
from eps_dagster.kinds.patching.mapshift.choice import CalibratedChoice
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.layout import CellPairs, Floats, Indices, Layout
from eps_dagster.kinds.patching.mapshift.nested_ridge import held_out_weights
from eps_dagster.kinds.patching.mapshift.ridge import mean_elsewhere
from eps_dagster.kinds.patching.mapshift.shift import exchanged_cosines
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings

_MIN_TAIL_DRAWS = 10  # beyond each end of a band. With fewer, a percentile lies too far in.


class CalibratedBattery(Battery):
    choice_type = CalibratedChoice

    def __init__(
        self, layout: Layout, settings: MapShiftSettings, confidence: float, device: str
    ) -> None:
        per_tail = math.ceil(round(2 / (1 - confidence), 6))
        # One more draw falls outside the range of n with the chance 2 / (n + 1).
        fewest = {"refits": per_tail - 1} | dict.fromkeys(
            ("choice_null_draws", "shift_null_draws"), _MIN_TAIL_DRAWS * per_tail
        )
        raised = {name: max(getattr(settings, name), draws) for name, draws in fewest.items()}
        super().__init__(layout, settings.model_copy(update=raised), confidence, device)

    def _draw_nulls(self) -> tuple[list[Indices], Indices]:
        """Cells may share carriers, or even contexts, so they are deranged alike. A refit permutes
        each carrier's contexts among themselves."""
        layout, settings = self._layout, self.settings
        partners = [
            cell.partners(settings.shift_null_draws, np.random.default_rng([settings.seed, 1]))
            for cell in layout.cells
        ]
        rng = np.random.default_rng([settings.seed, 2])
        orders = np.tile(np.arange(len(layout.folds)), (settings.refits, 1))
        for owner, fold in dict.fromkeys(zip(layout.owners, layout.folds, strict=True)):
            own = (layout.owners == owner) & (layout.folds == fold)
            orders[:, own] = rng.permuted(orders[:, own], axis=1)
        return partners, orders

    def _fit(self, states: LayerStates) -> FittedMap:
        answers, folds = states.answers, self._layout.folds
        weights, fits = held_out_weights(states.contexts, answers, folds, self.settings.ridge)
        # The mean of all contexts has seen the held-out answers, so no map at all would lose to it.
        baseline = mean_elsewhere(answers.means, answers.counts, folds)
        return FittedMap(states, weights @ answers.means, fits, baseline, weights)

    def _refitted(self, fitted: FittedMap) -> Iterator[Tensor]:
        """Yield held-out predictions, at the same penalties, for contexts with permuted states."""
        assert fitted.weights is not None
        answers = fitted.states.answers.means
        centred = (answers - answers.mean(dim=0)).float()  # only shifts are read
        weights = fitted.weights.float()
        for order in self._refit_orders:
            yield weights[order[:, None], order] @ centred

    def _deranged(
        self,
        cell: CellPairs,
        partners: Indices,
        fitted: FittedMap,
        mapped: Tensor,
        realised: Tensor,
    ) -> Floats:
        assert fitted.weights is not None
        weights = fitted.weights[cell.b] - fitted.weights[cell.a]
        answers = fitted.states.answers.means
        return exchanged_cosines(cell, mapped, weights, answers, realised, partners)
