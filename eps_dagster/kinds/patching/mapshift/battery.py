"""Compute every read of the map at one layer, as rows of the asset's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.mapshift import ridge, shift
from eps_dagster.kinds.patching.mapshift.choice import ForcedChoice
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.layout import (
    ALL_CELLS,
    CellPairs,
    Floats,
    Indices,
    Layout,
    derangements,
)
from eps_dagster.kinds.patching.mapshift.ridge import Fit
from eps_dagster.kinds.patching.mapshift.skill import (
    r_squared,
    similarities,
    squared_errors,
    true_ranks,
)
from eps_dagster.kinds.patching.mapshift.tables import (
    BIASED,
    DERANGED,
    FULL_SWAP,
    IDENTITY,
    MAP,
    REFIT,
    TABLES,
    pool_cells,
)
from eps_dagster.kinds.patching.samples import finite, mean
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings

_Refits = dict[str, list[float | None]]  # by cell, each refit's mean cosine


@dataclass(frozen=True, eq=False)
class FittedMap:
    states: LayerStates  # what it was fitted on
    predicted: Tensor  # [contexts, hidden], out of fold
    fits: Mapping[int, Fit]
    baseline: Tensor  # like `predicted`, or [hidden]: the prediction whose R² is 0
    weights: Tensor | None = None  # [contexts, contexts]: from the mean answers to `predicted`


class Battery:
    """Compute the published reads. The layout needs two folds and a pair. Every layer meets the
    same null pairings."""

    choice_type = ForcedChoice

    def __init__(
        self, layout: Layout, settings: MapShiftSettings, confidence: float, device: str
    ) -> None:
        self._layout, self.settings, self._confidence = layout, settings, confidence
        self.device = device
        sides = np.hstack([(cell.a, cell.b) for cell in layout.cells])
        self._a, self._b = torch.as_tensor(sides, device=device)  # of all pairs
        self._choice = self.choice_type(layout.cells, settings, confidence, device)
        self._partners, orders = self._draw_nulls()
        self._refit_orders = torch.as_tensor(orders, device=device)
        owners = {name: layout.owners == name for name in dict.fromkeys(layout.owners.tolist())}
        self._scopes: dict[str, np.ndarray | slice] = {**owners, ALL_CELLS: slice(None)}

    def run(self, layer: int, states: LayerStates, *, refit: bool) -> dict[str, pa.Table]:
        layout, inputs, answers = self._layout, states.contexts, states.answers
        fitted = self._fit(states)
        biased = ridge.identity_with_bias(inputs, answers, layout.folds)
        rows: dict[str, list[Row]] = {name: [] for name in TABLES}
        rows["folds"] = [
            {"fold": fold, "n_features": inputs.shape[1], **asdict(fit)}
            for fold, fit in fitted.fits.items()
        ]

        predictions = {MAP: fitted.predicted, IDENTITY: inputs, BIASED: biased}
        near, baseline_errors = {}, squared_errors(fitted.baseline, answers.means)
        for predictor, predicted in predictions.items():
            near[predictor] = similarities(predicted, answers.means)
            errors = squared_errors(predicted, answers.means)
            rows["skill"] += self._skill(predictor, errors, baseline_errors)
            rows["retrieval"] += self._retrieval(predictor, near[predictor])
        del near[BIASED]
        if len(set(layout.owners)) > 1:  # as published, the forced choice's bias holds out a cell
            biased = ridge.identity_with_bias(inputs, answers, layout.owners)
            near[BIASED] = similarities(biased, answers.means)
        rows["choice"] = self._choices(near)

        if states.patched:
            rows["shift"], rows["shift_nulls"] = self._shift(layer, fitted, refit=refit)
        return {
            name: pa.Table.from_pylist([row | {"layer": layer} for row in rows[name]], columns)
            for name, columns in TABLES.items()
        }

    def _draw_nulls(self) -> tuple[list[Indices], Indices]:
        """Draw each cell's partners [draws, pairs], and the refits' orders [refits, contexts]."""
        layout, settings = self._layout, self.settings
        rng = np.random.default_rng([settings.seed, 1])  # not the forced choice's stream
        partners = [cell.partners(settings.shift_null_draws, rng) for cell in layout.cells]
        return partners, derangements(len(layout.folds), settings.refits, rng)

    def _fit(self, states: LayerStates) -> FittedMap:
        answers, folds = states.answers, self._layout.folds
        predicted, fits = ridge.out_of_fold(states.contexts, answers, folds, self.settings.ridge)
        return FittedMap(states, predicted, fits, answers.means.mean(dim=0))

    def _skill(self, predictor: str, errors: Floats, baseline_errors: Floats) -> Iterator[Row]:
        for cell, own in self._scopes.items():
            r2 = r_squared(errors[own], baseline_errors[own])
            yield {"cell": cell, "predictor": predictor, "n_contexts": len(errors[own]), "r2": r2}

    def _retrieval(self, predictor: str, near: Mapping[str, Tensor]) -> list[Row]:
        rows = []
        for metric, similarity in near.items():
            ranks = true_ranks(similarity)
            for k in sorted(set(self.settings.neighbours)):
                hits = np.where(np.isnan(ranks), np.nan, ranks <= k)
                rows += [
                    {"cell": cell, "predictor": predictor, "metric": metric, "k": k}
                    | {"hit_rate": mean(hits[own]), "chance": min(k / len(ranks), 1)}
                    for cell, own in self._scopes.items()
                ]
        return rows

    def _choices(self, near: Mapping[str, Mapping[str, Tensor]]) -> list[Row]:
        scorings = [(predictor, metric) for predictor in near for metric in near[predictor]]
        stacked = torch.stack([near[predictor][metric] for predictor, metric in scorings], dim=-1)
        return [
            row | {"predictor": predictor, "metric": metric}
            for (predictor, metric), rows in zip(scorings, self._choice.score(stacked), strict=True)
            for row in rows
        ]

    def _b_minus_a(self, states: Tensor) -> Tensor:
        return states[self._b].sub_(states[self._a])

    def _refitted(self, fitted: FittedMap) -> Iterator[Tensor]:
        """Yield the predictions of maps fitted, on all contexts, to one another's answers."""
        inputs, answers = fitted.states.contexts, fitted.states.answers
        everything, settings = np.arange(len(inputs)), self.settings.ridge
        for order in self._refit_orders:
            yield ridge.fit_and_predict(inputs[order], answers, everything, inputs, settings)[0]

    def _refit_cosines(self, fitted: FittedMap, realised: Tensor) -> _Refits:
        found: _Refits = {cell.name: [] for cell in self._layout.cells}
        for predicted in self._refitted(fitted):
            cosines = shift.cosines(shift.directions(self._b_minus_a(predicted)), realised)
            for name, span in zip(found, self._layout.spans, strict=True):
                found[name].append(mean(cosines[span]))
        return found

    def _deranged(
        self,
        cell: CellPairs,
        partners: Indices,
        fitted: FittedMap,
        mapped: Tensor,
        realised: Tensor,
    ) -> Floats:
        """`mapped` and `realised` are the cell's shifts."""
        return shift.deranged_cosines(mapped, realised, partners)

    def _shift(self, layer: int, fitted: FittedMap, *, refit: bool) -> tuple[list[Row], list[Row]]:
        states, layout, mapped = fitted.states, self._layout, self._b_minus_a(fitted.predicted)
        # The full swap starts at the other half of the floor, or the two would share its noise.
        predicted = {
            MAP: shift.directions(mapped),
            IDENTITY: shift.directions(self._b_minus_a(states.contexts)),
            FULL_SWAP: shift.directions(states.answers.means[self._b] - states.late_floor[self._a]),
        }
        floor = states.early_floor[self._a]
        realised = {arm: shift.directions(each - floor) for arm, each in states.patched.items()}
        cosines = {
            (arm, predictor): shift.cosines(predicted[predictor], realised[arm])
            for arm in realised
            for predictor in predicted
        }
        steered = realised.get(STEERED)
        refits = self._refit_cosines(fitted, steered) if refit and steered is not None else {}

        rows, nulls = [], []
        for cell, span, partners in zip(layout.cells, layout.spans, self._partners, strict=True):
            own_nulls, place = [], {"cell": cell.name, "layer": layer}
            own = [
                place
                | {"arm": arm, "predictor": predictor}
                | {"n_pairs": np.isfinite(found[span]).sum(), "cosine": mean(found[span])}
                for (arm, predictor), found in cosines.items()
            ]
            if steered is not None:
                drawn = self._deranged(cell, partners, fitted, mapped[span], steered[span]).tolist()
                own_nulls.append(place | {"kind": DERANGED, "cosines": list(map(finite, drawn))})
            if refits:
                own_nulls.append(place | {"kind": REFIT, "cosines": refits[cell.name]})
            rows += pool_cells(cell.name, own, own_nulls, self._confidence)
            nulls += own_nulls
        return [*rows, *pool_cells(ALL_CELLS, rows, nulls, self._confidence)], nulls
