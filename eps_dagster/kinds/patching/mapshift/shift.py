"""Compare the predicted and the realised shift of the answer state by their cosine."""

from collections.abc import Sequence

import numpy as np

from eps_dagster.core.tables import grouped
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.mapshift.layout import NO_PARTNER, SHARED_TRAINING, CellPairs
from eps_dagster.kinds.patching.mapshift.ridge import Floats, Indices
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.stats.bootstrap import percentile_interval

MAP, DERANGED, REFIT = "map", "deranged", "refit"
_MIN_CARRIERS = 5  # four have nine derangements, which are too few for a band


def cosines(predicted: Floats, realised: Floats) -> Floats:
    """Return [pairs] from two [pairs, hidden], with NaN where a shift is missing or zero."""
    return np.vecdot(_directions(predicted), _directions(realised))


def deranged_cosines(predicted: Floats, realised: Floats, partners: Indices) -> Floats:
    """Return [draws]: a cell's mean cosine when each pair takes its partner's prediction."""
    return _mean_at(_directions(realised) @ _directions(predicted).T, partners)


def exchanged_cosines(
    cell: CellPairs,
    predicted: Floats,
    weights: Floats,
    answers: Floats,
    realised: Floats,
    partners: Indices,
) -> Floats:
    """Return `deranged_cosines`, corrected to be the null of a pair's own held-out prediction.

    A partner's map was trained on the pair's own anchors. Here it gets the partner's in their
    place. `weights` [pairs, contexts] takes `answers` to the `predicted` shifts.
    """
    if (size := cell.carriers.max() + 1) < _MIN_CARRIERS:
        return np.full(len(partners), np.nan)
    places = np.full((size, cell.values.max() + 1), NO_PARTNER)
    places[cell.carriers[:, None], cell.values] = np.stack([cell.a, cell.b], axis=1)
    is_present = (places != NO_PARTNER)[..., None]
    anchors = answers[places]  # [carriers, values, hidden]. A missing one takes its value's mean.
    anchors = np.where(is_present, anchors, anchors.mean(axis=0, where=is_present))

    table, directions = np.full((len(predicted),) * 2, np.nan), _directions(realised)
    partners_answers = anchors[cell.carriers]
    for carrier in range(size):
        on_own = weights[:, places[carrier]] * is_present[carrier].T  # [pairs, values]
        exchanged = (
            predicted + (on_own[:, None] @ partners_answers)[:, 0] - on_own @ anchors[carrier]
        )
        own = cell.carriers == carrier
        table[own] = directions[own] @ _directions(exchanged).T
    drawn = _mean_at(table, partners)
    # Derangements vary less than new carriers would, and their mean has an error of its own.
    centre, spread = _mean_present(drawn, axis=0), SHARED_TRAINING * np.sqrt(size / (size - 3))
    return centre + spread * (drawn - centre)


def _mean_at(table: Floats, partners: Indices) -> Floats:
    """Average `table` [realised pair, predicted pair] at each draw's partners, into [draws]."""
    drawn = table[np.arange(len(table)), partners]
    return _mean_present(np.where(partners == NO_PARTNER, np.nan, drawn), axis=1)


def pool_cells(name: str, rows: Sequence[Row], nulls: Sequence[Row], level: float) -> list[Row]:
    """Average over the cells in `rows`, by layer, arm and predictor. The map's rows of the steered
    arm get both nulls, averaged draw by draw over the same cells."""
    cells = {row["cell"] for row in rows}
    nulls_of = grouped((null for null in nulls if null["cell"] in cells), "layer", "kind")
    pooled = []
    for (layer, arm, predictor), own in grouped(rows, "layer", "arm", "predictor").items():
        measured = [row["cosine"] for row in own if row["cosine"] is not None]
        row = {"cell": name, "layer": layer, "arm": arm, "predictor": predictor}
        row |= {"n_cells": len(measured), "n_pairs": sum(each["n_pairs"] for each in own)}
        row |= {"cosine": mean(measured)}
        if (arm, predictor) == (STEERED, MAP):
            deranged, refit = (_pool(nulls_of.get((layer, kind), [])) for kind in (DERANGED, REFIT))
            row["deranged_lo"], row["deranged_hi"] = percentile_interval(deranged, level)
            row["refit_min"], row["refit_max"] = percentile_interval(refit, 1)
        pooled.append(row)
    return pooled


def _pool(nulls: Sequence[Row]) -> Floats:
    draws_by_cell = [null["cosines"] for null in nulls]
    return _mean_present(np.array(draws_by_cell, np.float64, ndmin=2), axis=0)


def _directions(shifts: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return shifts / np.linalg.norm(shifts, axis=1, keepdims=True)


def _mean_present(values: Floats, axis: int) -> Floats:
    is_present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=axis, where=is_present) / is_present.sum(axis=axis)
