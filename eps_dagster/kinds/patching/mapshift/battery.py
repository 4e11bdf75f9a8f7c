"""Compute every read of the map at one layer, as rows of the asset's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import schema
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.mapshift import ridge, shift
from eps_dagster.kinds.patching.mapshift.choice import ForcedChoice
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS, CellPairs, Layout, derangements
from eps_dagster.kinds.patching.mapshift.reading import LayerStates
from eps_dagster.kinds.patching.mapshift.ridge import Fit, Floats, Indices
from eps_dagster.kinds.patching.mapshift.shift import DERANGED, MAP, REFIT
from eps_dagster.kinds.patching.mapshift.skill import r_squared, similarities, true_ranks
from eps_dagster.kinds.patching.samples import finite, mean
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings
from eps_dagster.kinds.patching.tables import SQL

IDENTITY, BIASED, FULL_SWAP = "identity", "identity_bias", "full_swap"
_Refits = dict[str, list[float | None]]  # by cell, each refit's mean cosine

TABLES = {
    **SQL.schemas("mapshift"),
    # Draw by draw, so that a figure can pool any set of cells.
    "shift_nulls": schema("cell kind", layer=pa.int64(), cosines=pa.list_(pa.float64())),
}


@dataclass(frozen=True, eq=False)
class FittedMap:
    states: LayerStates  # what it was fitted on
    predicted: Floats  # [contexts, hidden], out of fold
    fits: Mapping[int, Fit]
    baseline: Floats  # like `predicted`: the prediction whose R² is 0
    weights: Floats | None = None  # [contexts, contexts]: from the mean answers to `predicted`


class Battery:
    """Compute the published reads. The layout needs two folds and a pair. Every layer meets the
    same null pairings."""

    choice_type = ForcedChoice

    def __init__(self, layout: Layout, settings: MapShiftSettings, confidence: float) -> None:
        self._layout, self.settings, self._confidence = layout, settings, confidence
        self._choice = self.choice_type(layout.cells, settings, confidence)
        self._partners, self._refit_orders = self._draw_nulls()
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
        for predictor, predicted in predictions.items():
            near = similarities(predicted, answers.means)
            rows["skill"] += self._skill(predictor, predicted, answers.means, fitted.baseline)
            rows["retrieval"] += self._retrieval(predictor, near)
            if predictor != BIASED:
                rows["choice"] += self._choices(predictor, near)
        if len(set(layout.owners)) > 1:  # as published, the forced choice's bias holds out a cell
            biased = ridge.identity_with_bias(inputs, answers, layout.owners)
            rows["choice"] += self._choices(BIASED, similarities(biased, answers.means))

        refits = self._refit_cosines(fitted) if refit and states.patched else {}
        rows["shift"], rows["shift_nulls"] = self._shift(layer, fitted, refits)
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
        baseline = np.broadcast_to(answers.means.mean(axis=0), predicted.shape)
        return FittedMap(states, predicted, fits, baseline)

    def _skill(
        self, predictor: str, predicted: Floats, actual: Floats, baseline: Floats
    ) -> Iterator[Row]:
        for cell, own in self._scopes.items():
            r2 = r_squared(predicted[own], actual[own], baseline[own])
            yield {"cell": cell, "predictor": predictor, "n_contexts": len(actual[own]), "r2": r2}

    def _retrieval(self, predictor: str, near: Mapping[str, Floats]) -> list[Row]:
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

    def _choices(self, predictor: str, near: Mapping[str, Floats]) -> list[Row]:
        return [
            row | {"predictor": predictor, "metric": metric}
            for metric, similarity in near.items()
            for row in self._choice.score(similarity)
        ]

    def _refitted(self, fitted: FittedMap) -> Iterator[Floats]:
        """Yield the predictions of maps fitted, on all contexts, to one another's answers."""
        inputs, answers = fitted.states.contexts, fitted.states.answers
        everything, settings = np.arange(len(inputs)), self.settings.ridge
        for order in self._refit_orders:
            yield ridge.fit_and_predict(inputs[order], answers, everything, inputs, settings)[0]

    def _refit_cosines(self, fitted: FittedMap) -> _Refits:
        states = fitted.states
        steered = [cell for cell in self._layout.cells if (cell.name, STEERED) in states.patched]
        realised = {cell: states.realised_shifts(cell, STEERED) for cell in steered}
        found: _Refits = {cell.name: [] for cell in steered}
        for predicted in self._refitted(fitted):
            for cell, shifts in realised.items():
                found[cell.name].append(mean(shift.cosines(cell.b_minus_a(predicted), shifts)))
        return found

    def _deranged(self, cell: CellPairs, partners: Indices, fitted: FittedMap) -> Floats:
        realised = fitted.states.realised_shifts(cell, STEERED)
        return shift.deranged_cosines(cell.b_minus_a(fitted.predicted), realised, partners)

    def _shift(self, layer: int, fitted: FittedMap, refits: _Refits) -> tuple[list[Row], list[Row]]:
        states, rows, nulls = fitted.states, [], []
        for cell, partners in zip(self._layout.cells, self._partners, strict=True):
            # The full swap starts at the other half of the floor, or the two would share its noise.
            predicted = {
                MAP: cell.b_minus_a(fitted.predicted),
                IDENTITY: cell.b_minus_a(states.contexts),
                FULL_SWAP: states.answers.means[cell.b] - states.late_floor[cell.a],
            }
            own, own_nulls, place = [], [], {"cell": cell.name, "layer": layer}
            for arm in (arm for name, arm in states.patched if name == cell.name):
                realised = states.realised_shifts(cell, arm)
                for predictor, shifts in predicted.items():
                    found = shift.cosines(shifts, realised)
                    names = place | {"arm": arm, "predictor": predictor}
                    own.append(names | {"n_pairs": np.isfinite(found).sum(), "cosine": mean(found)})
                if arm == STEERED:
                    drawn = self._deranged(cell, partners, fitted).tolist()
                    own_nulls = [place | {"kind": DERANGED, "cosines": list(map(finite, drawn))}]
                    if refits:
                        own_nulls.append(place | {"kind": REFIT, "cosines": refits[cell.name]})
            rows += shift.pool_cells(cell.name, own, own_nulls, self._confidence)
            nulls += own_nulls
        return [*rows, *shift.pool_cells(ALL_CELLS, rows, nulls, self._confidence)], nulls
