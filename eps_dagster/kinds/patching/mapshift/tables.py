"""Name the asset's tables and predictors, and pool the shift's rows over cells, without torch."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from eps_dagster.extend import Row, grouped, schema
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.mapshift.layout import Floats
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.stats.bootstrap import percentile_interval

MAP, IDENTITY, BIASED, FULL_SWAP = "map", "identity", "identity_bias", "full_swap"
DERANGED, REFIT = "deranged", "refit"

TABLES = {
    **SQL.schemas("mapshift"),
    # Draw by draw, so that a figure can pool any set of cells.
    "shift_nulls": schema("cell kind", layer=pa.int64(), cosines=pa.list_(pa.float64())),
}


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
    return mean_present(np.array(draws_by_cell, np.float64, ndmin=2), axis=0)


def mean_present(values: Floats, axis: int) -> Floats:
    is_present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=axis, where=is_present) / is_present.sum(axis=axis)
