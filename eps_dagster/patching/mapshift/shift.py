"""Predicted against realised shift: the cosine between two movements of the answer state."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from eps_dagster.patching.mapshift.layout import NO_PARTNER
from eps_dagster.patching.mapshift.ridge import Floats, Indices
from eps_dagster.patching.samples import STEERED, Row, mean
from eps_dagster.stats.bootstrap import percentile_interval

MAP, DERANGED, REFIT = "map", "deranged", "refit"


def cosines(predicted: Floats, realised: Floats) -> Floats:
    """[pairs], from [pairs, hidden] twice. NaN where either shift is missing or zero."""
    return np.vecdot(_directions(predicted), _directions(realised))


def deranged_cosines(predicted: Floats, realised: Floats, partners: Indices) -> Floats:
    """[draws]: a cell's mean cosine when each pair takes its partner's prediction."""
    table = _directions(realised) @ _directions(predicted).T
    drawn = table[np.arange(len(table)), partners]
    return _mean_present(np.where(partners == NO_PARTNER, np.nan, drawn), axis=1)


def pool_cells(name: str, rows: Sequence[Row], nulls: Sequence[Row], level: float) -> list[Row]:
    """The mean over the cells in `rows`, by layer, arm and predictor. The map's rows of the steered
    arm get both nulls, averaged draw by draw over the same cells."""
    cells = {row["cell"] for row in rows}
    groups, draws = defaultdict(list), defaultdict(list)
    for row in rows:
        groups[row["layer"], row["arm"], row["predictor"]].append(row)
    for null in (null for null in nulls if null["cell"] in cells):
        draws[null["layer"], null["kind"]].append(null["cosines"])

    pooled = []
    for (layer, arm, predictor), own in groups.items():
        measured = [row["cosine"] for row in own if row["cosine"] is not None]
        row = {"cell": name, "layer": layer, "arm": arm, "predictor": predictor}
        row |= {"n_cells": len(measured), "n_pairs": sum(each["n_pairs"] for each in own)}
        row |= {"cosine": mean(measured)}
        if (arm, predictor) == (STEERED, MAP):
            deranged, refit = (_pool(draws[layer, null]) for null in (DERANGED, REFIT))
            row["deranged_lo"], row["deranged_hi"] = percentile_interval(deranged, level)
            row["refit_min"], row["refit_max"] = percentile_interval(refit, 1)
        pooled.append(row)
    return pooled


def _pool(draws_by_cell: Sequence[Sequence[float | None]]) -> Floats:
    return _mean_present(np.array(draws_by_cell, np.float64, ndmin=2), axis=0)


def _directions(shifts: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return shifts / np.linalg.norm(shifts, axis=1, keepdims=True)


def _mean_present(values: Floats, axis: int) -> Floats:
    is_present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=axis, where=is_present) / is_present.sum(axis=axis)
