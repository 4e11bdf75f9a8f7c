"""Every read of the map at one layer, as rows of the asset's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import schema
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.mapshift.choice import ForcedChoice
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS, CellPairs, Layout, derangements
from eps_dagster.kinds.patching.mapshift.reading import LayerStates
from eps_dagster.kinds.patching.mapshift.ridge import (
    Fit,
    Floats,
    Indices,
    fit_and_predict,
    identity_with_bias,
    out_of_fold,
)
from eps_dagster.kinds.patching.mapshift.shift import (
    DERANGED,
    MAP,
    REFIT,
    cosines,
    deranged_cosines,
    pool_cells,
)
from eps_dagster.kinds.patching.mapshift.skill import r_squared, similarities, true_ranks
from eps_dagster.kinds.patching.samples import Row, finite, mean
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
    predicted: Floats  # [contexts, hidden], out of fold
    fits: Mapping[int, Fit]
    baseline: Floats  # like `predicted`: the prediction whose R² is 0
    weights: Floats | None = None  # [contexts, contexts]: from the mean answers to `predicted`


class Battery:
    """The published reads. The layout needs two folds and a pair. Every layer meets the same null
    pairings."""

    def __init__(self, layout: Layout, settings: MapShiftSettings, confidence: float) -> None:
        self._layout, self._settings, self._confidence = layout, settings, confidence
        self._choice = self._forced_choice()
        self._partners, self._refit_orders = self._draw_nulls()
        owners = {name: layout.owners == name for name in dict.fromkeys(layout.owners.tolist())}
        self._scopes: dict[str, np.ndarray | slice] = {**owners, ALL_CELLS: slice(None)}

    def run(self, layer: int, states: LayerStates, *, refit: bool) -> dict[str, pa.Table]:
        layout, inputs, answers = self._layout, states.contexts, states.answers
        fitted = self._fit(states)
        biased = identity_with_bias(inputs, answers, layout.folds)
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
            biased = identity_with_bias(inputs, answers, layout.owners)
            rows["choice"] += self._choices(BIASED, similarities(biased, answers.means))

        refits = self._refit_cosines(states, fitted) if refit and states.patched else {}
        rows["shift"], rows["shift_nulls"] = self._shift(layer, states, fitted, refits)
        return {
            name: pa.Table.from_pylist([row | {"layer": layer} for row in rows[name]], columns)
            for name, columns in TABLES.items()
        }

    def _forced_choice(self) -> ForcedChoice:
        return ForcedChoice(self._layout.cells, self._settings, self._confidence)

    def _draw_nulls(self) -> tuple[list[Indices], Indices]:
        """Each cell's partners [draws, pairs], and the refits' orders [refits, contexts]."""
        layout, settings = self._layout, self._settings
        rng = np.random.default_rng([settings.seed, 1])  # not the forced choice's stream
        partners = [cell.partners(settings.shift_null_draws, rng) for cell in layout.cells]
        return partners, derangements(len(layout.folds), settings.refits, rng)

    def _fit(self, states: LayerStates) -> FittedMap:
        answers, folds = states.answers, self._layout.folds
        predicted, fits = out_of_fold(states.contexts, answers, folds, self._settings.ridge)
        baseline = np.broadcast_to(answers.means.mean(axis=0), predicted.shape)
        return FittedMap(predicted, fits, baseline)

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
            for k in sorted(set(self._settings.neighbours)):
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

    def _refitted(self, states: LayerStates, fitted: FittedMap) -> Iterator[Floats]:
        """Predictions of maps that were fitted, on all contexts, to one another's answers."""
        inputs, everything = states.contexts, np.arange(len(states.contexts))
        ridge = self._settings.ridge
        for order in self._refit_orders:
            yield fit_and_predict(inputs[order], states.answers, everything, inputs, ridge)[0]

    def _refit_cosines(self, states: LayerStates, fitted: FittedMap) -> _Refits:
        steered = [cell for cell in self._layout.cells if (cell.name, STEERED) in states.patched]
        realised = {cell: _realised(cell, STEERED, states) for cell in steered}
        found: _Refits = {cell.name: [] for cell in steered}
        for predicted in self._refitted(states, fitted):
            for cell, shifts in realised.items():
                found[cell.name].append(mean(cosines(cell.b_minus_a(predicted), shifts)))
        return found

    def _deranged(
        self,
        cell: CellPairs,
        partners: Indices,
        states: LayerStates,
        fitted: FittedMap,
        realised: Floats,
    ) -> Floats:
        return deranged_cosines(cell.b_minus_a(fitted.predicted), realised, partners)

    def _shift(
        self, layer: int, states: LayerStates, fitted: FittedMap, refits: _Refits
    ) -> tuple[list[Row], list[Row]]:
        rows, nulls = [], []
        for cell, partners in zip(self._layout.cells, self._partners, strict=True):
            # The full swap starts at the other half of the floor, or the two would share its noise.
            predicted = {
                MAP: cell.b_minus_a(fitted.predicted),
                IDENTITY: cell.b_minus_a(states.contexts),
                FULL_SWAP: states.answers.means[cell.b] - states.late_floor[cell.a],
            }
            own, own_nulls, place = [], [], {"cell": cell.name, "layer": layer}
            for arm in (arm for name, arm in states.patched if name == cell.name):
                realised = _realised(cell, arm, states)
                for predictor, shift in predicted.items():
                    found = cosines(shift, realised)
                    names = place | {"arm": arm, "predictor": predictor}
                    own.append(names | {"n_pairs": np.isfinite(found).sum(), "cosine": mean(found)})
                if arm == STEERED:
                    drawn = self._deranged(cell, partners, states, fitted, realised).tolist()
                    own_nulls = [place | {"kind": DERANGED, "cosines": list(map(finite, drawn))}]
                    if refits:
                        own_nulls.append(place | {"kind": REFIT, "cosines": refits[cell.name]})
            rows += pool_cells(cell.name, own, own_nulls, self._confidence)
            nulls += own_nulls
        return [*rows, *pool_cells(ALL_CELLS, rows, nulls, self._confidence)], nulls


def _realised(cell: CellPairs, arm: str, states: LayerStates) -> Floats:
    return states.patched[cell.name, arm] - states.early_floor[cell.a]
