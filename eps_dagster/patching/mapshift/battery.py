"""Every read of the map at one layer, as rows of the asset's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from eps_dagster.patching.mapshift.choice import ForcedChoice
from eps_dagster.patching.mapshift.layout import ALL_CELLS, CellPairs, Layout, derangements
from eps_dagster.patching.mapshift.reading import LayerStates
from eps_dagster.patching.mapshift.ridge import (
    Floats,
    fit_and_predict,
    identity_with_bias,
    out_of_fold,
)
from eps_dagster.patching.mapshift.settings import MapShiftSettings
from eps_dagster.patching.mapshift.shift import (
    DERANGED,
    MAP,
    REFIT,
    cosines,
    deranged_cosines,
    pool_cells,
)
from eps_dagster.patching.mapshift.skill import r_squared, similarities, true_ranks
from eps_dagster.patching.samples import STEERED, Row, finite, mean
from eps_dagster.pipeline.tables import schema

IDENTITY, BIASED, FULL_SWAP = "identity", "identity_bias", "full_swap"
_INT, _FLOAT = pa.int64(), pa.float64()

TABLES = {
    "folds": schema(
        "",
        layer=_INT,
        fold=_INT,
        n_rows=_INT,
        n_features=_INT,
        penalty=_FLOAT,
        dof=_FLOAT,
        is_capped=pa.bool_(),
    ),
    "skill": schema("cell predictor", layer=_INT, n_contexts=_INT, r2=_FLOAT),
    "retrieval": schema(
        "cell predictor metric", layer=_INT, k=_INT, hit_rate=_FLOAT, chance=_FLOAT
    ),
    "choice": schema(
        "cell predictor metric",
        layer=_INT,
        n_pairs=_INT,
        **dict.fromkeys(("accuracy", "lo", "hi", "null_lo", "null_hi"), _FLOAT),
    ),
    "shift": schema(
        "cell arm predictor",
        layer=_INT,
        n_cells=_INT,
        n_pairs=_INT,
        **dict.fromkeys(("cosine", "deranged_lo", "deranged_hi", "refit_min", "refit_max"), _FLOAT),
    ),
    # Draw by draw, so that a figure can pool any set of cells.
    "shift_nulls": schema("cell kind", layer=_INT, cosines=pa.list_(_FLOAT)),
}


class Battery:
    """The layout needs two folds and a pair. Every layer meets the same null pairings."""

    def __init__(self, layout: Layout, settings: MapShiftSettings, confidence: float) -> None:
        self._layout, self._settings, self._confidence = layout, settings, confidence
        self._choice = ForcedChoice(layout.cells, settings, confidence)
        rng = np.random.default_rng([settings.seed, 1])  # not the forced choice's stream
        self._partners = [cell.partners(settings.shift_null_draws, rng) for cell in layout.cells]
        self._refit_orders = derangements(len(layout.folds), settings.refits, rng)
        homes = {name: layout.homes == name for name in dict.fromkeys(layout.homes.tolist())}
        self._scopes: dict[str, np.ndarray | slice] = {**homes, ALL_CELLS: slice(None)}

    def run(self, layer: int, states: LayerStates, *, refit: bool) -> dict[str, pa.Table]:
        layout, inputs, answers = self._layout, states.contexts, states.answers
        mapped, fits = out_of_fold(inputs, answers, layout.folds, self._settings.ridge)
        biased = identity_with_bias(inputs, answers, layout.folds)
        rows: dict[str, list[Row]] = {name: [] for name in TABLES}
        rows["folds"] = [
            {"fold": fold, "n_features": inputs.shape[1], **asdict(fit)}
            for fold, fit in fits.items()
        ]

        for predictor, predicted in {MAP: mapped, IDENTITY: inputs, BIASED: biased}.items():
            near = similarities(predicted, answers.means)
            rows["skill"] += self._skill(predictor, predicted, answers.means)
            rows["retrieval"] += self._retrieval(predictor, near)
            if predictor != BIASED:
                rows["choice"] += self._choices(predictor, near)
        if len(set(layout.homes)) > 1:  # as published, the forced choice's bias holds out a cell
            biased = identity_with_bias(inputs, answers, layout.homes)
            rows["choice"] += self._choices(BIASED, similarities(biased, answers.means))

        refitted = self._refitted(states) if refit and states.patched else []
        rows["shift"], rows["shift_nulls"] = self._shift(layer, states, mapped, refitted)
        return {
            name: pa.Table.from_pylist([row | {"layer": layer} for row in rows[name]], columns)
            for name, columns in TABLES.items()
        }

    def _skill(self, predictor: str, predicted: Floats, actual: Floats) -> Iterator[Row]:
        centre = actual.mean(axis=0)
        for cell, own in self._scopes.items():
            r2 = r_squared(predicted[own], actual[own], centre)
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

    def _refitted(self, states: LayerStates) -> list[Floats]:
        """Predictions of maps that were fitted, on all contexts, to one another's answers."""
        inputs, everything = states.contexts, np.arange(len(states.contexts))
        return [
            fit_and_predict(inputs[o], states.answers, everything, inputs, self._settings.ridge)[0]
            for o in self._refit_orders
        ]

    def _shift(
        self, layer: int, states: LayerStates, mapped: Floats, refitted: list[Floats]
    ) -> tuple[list[Row], list[Row]]:
        rows, nulls = [], []
        for cell, partners in zip(self._layout.cells, self._partners, strict=True):
            # The full swap starts at the other half of the floor, or the two would share its noise.
            predicted = {
                MAP: _b_minus_a(cell, mapped),
                IDENTITY: _b_minus_a(cell, states.contexts),
                FULL_SWAP: states.answers.means[cell.b] - states.late_floor[cell.a],
            }
            own, own_nulls, place = [], [], {"cell": cell.name, "layer": layer}
            for arm in (arm for name, arm in states.patched if name == cell.name):
                realised = states.patched[cell.name, arm] - states.early_floor[cell.a]
                for predictor, shift in predicted.items():
                    found = cosines(shift, realised)
                    names = place | {"arm": arm, "predictor": predictor}
                    own.append(names | {"n_pairs": np.isfinite(found).sum(), "cosine": mean(found)})
                if arm == STEERED:
                    drawn = deranged_cosines(predicted[MAP], realised, partners).tolist()
                    refits = [mean(cosines(_b_minus_a(cell, each), realised)) for each in refitted]
                    own_nulls = [place | {"kind": DERANGED, "cosines": list(map(finite, drawn))}]
                    own_nulls += [place | {"kind": REFIT, "cosines": refits}] if refits else []
            rows += pool_cells(cell.name, own, own_nulls, self._confidence)
            nulls += own_nulls
        return [*rows, *pool_cells(ALL_CELLS, rows, nulls, self._confidence)], nulls


def _b_minus_a(cell: CellPairs, states: Floats) -> Floats:
    return states[cell.b] - states[cell.a]
