"""What this analysis adds to a study."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read, Step
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.mapshift.reading import SLOT
from eps_dagster.kinds.patching.mapshift.step import MapShift
from eps_dagster.kinds.patching.steps.stats import families
from eps_dagster.kinds.patching.verdicts import Quadrant
from eps_dagster.reporting.figures import FigureSpec

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot

TABLES: Mapping[str, Mapping[str, pa.Schema]] = {MapShift.name: MapShift.tables}

# With the tables that each one reads.
FIGURES = {
    "map_skill": ("skill", "retrieval", "folds"),
    "map_skill_cells": ("skill", "retrieval"),
    "map_2afc": ("choice",),
    "map_2afc_cells": ("choice",),
    "map_shift": ("shift", "shift_nulls"),
    "map_shift_cells": ("shift",),
}


def steps(design: Design) -> list[Step]:
    return [MapShift(design)]


def figures(design: Design) -> list[FigureSpec]:
    neighbours = sorted(set(design.settings.mapshift.neighbours))
    k, confidence = neighbours[len(neighbours) // 2], design.settings.stats.confidence
    model = Read("bank", list(design.cells)[:1], ("model",))
    verdicts = {"map_shift": [Read("stats", families(design), ("units",))]}
    return [
        FigureSpec(
            name,
            [Read(MapShift.name, [WHOLE], (*tables, "why_none")), model, *verdicts.get(name, ())],
            partial(_draw, name, k, confidence),
            {"k": k, "confidence": confidence},
        )
        for name, tables in FIGURES.items()
    ]


def _draw(name: str, k: int, confidence: float, job: Job, note: str) -> Plot:
    from eps_dagster.kinds.patching.figures.depth import Depth
    from eps_dagster.kinds.patching.mapshift.figures import Results, draw

    tables = {table: job.table(MapShift.name, table) for table in (*FIGURES[name], "why_none")}
    used = [
        unit["cell"]
        for shard in job.shards("stats", "units").values()
        for unit in shard.rows("units")
        if (unit["slot"], unit["quadrant"]) == (SLOT, Quadrant.STORED_AND_USED)
    ]
    depth = Depth(job.rows("bank", "model")[0]["layer_types"])
    return draw(name, Results(tables, depth, used, k, confidence, note))
