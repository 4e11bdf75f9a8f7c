"""Which rows of the `mapshift` asset each figure shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.extend.drawing import FigureData, Plot
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.figures.depth import Depth
from eps_dagster.kinds.patching.mapshift import curves
from eps_dagster.kinds.patching.mapshift.battery import BIASED, FULL_SWAP, IDENTITY
from eps_dagster.kinds.patching.mapshift.by_cell import Panel, by_cell
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS
from eps_dagster.kinds.patching.mapshift.reading import SLOT
from eps_dagster.kinds.patching.mapshift.shift import MAP, pool_cells
from eps_dagster.kinds.patching.samples import Row
from eps_dagster.kinds.patching.stage2.drawing import nothing_to_show
from eps_dagster.kinds.patching.verdicts import Quadrant


@dataclass(frozen=True)
class Results:
    tables: Mapping[str, pa.Table]  # of the asset
    depth: Depth
    used: Sequence[str]  # the cells that are stored and used at context-end
    k: int
    confidence: float
    note: str | None

    def rows(self, table: str, **wanted: object) -> list[Row]:
        found = self.tables[table]
        for column, value in wanted.items():
            found = found.filter(pc.field(column) == value)
        return found.to_pylist()


def draw(data: FigureData) -> Plot:
    job, settings = data.job, data.job.settings
    (names,) = (files for manifest, files in job.inputs if manifest.asset == "mapshift")
    units = data.rows("units") if job.shards("stats", "units") else []
    wanted = (SLOT, Quadrant.STORED_AND_USED)
    used = [unit["cell"] for unit in units if (unit["slot"], unit["quadrant"]) == wanted]
    tables, depth = {n: data.table(n) for n in names}, Depth(data.rows("model")[0]["layer_types"])
    results = Results(tables, depth, used, settings["k"], settings["confidence"], data.note)
    return draw_results(data.name, results)


def draw_results(name: str, results: Results) -> Plot:
    title, table, plot = _FIGURES[name]
    needed = {"arm": STEERED} if table == "shift" else {}
    if results.rows(table, layer=0, **needed):
        return plot(results, title)
    reasons = (row["reason"] for row in results.rows("why_none"))
    reason = next(reasons, "no answer was patched at context-end")
    return nothing_to_show(title, reason, results.tables[table].schema, results.note)


def _skill_rows(results: Results, **wanted: object) -> list[Row]:
    skill = {(r["cell"], r["predictor"], r["layer"]): r for r in results.rows("skill", **wanted)}
    retrieval = results.rows("retrieval", k=results.k, **wanted)
    return [row | skill[row["cell"], row["predictor"], row["layer"]] for row in retrieval]


def _skill(results: Results, title: str) -> Plot:
    rows = _skill_rows(results, cell=ALL_CELLS)
    return curves.skill(results.rows("folds"), rows, results.depth, title, results.note)


def _choice(results: Results, title: str) -> Plot:
    rows = results.rows("choice", cell=ALL_CELLS)
    return curves.choice(rows, results.depth, results.confidence, title, results.note)


def _shift(results: Results, title: str) -> Plot:
    rows = results.rows("shift")
    used = [row for row in rows if row["cell"] in results.used]
    rows += pool_cells(curves.USED_CELLS, used, results.rows("shift_nulls"), results.confidence)
    return curves.shift(rows, results.used, results.depth, title, results.note)


def _skill_by_cell(results: Results, title: str) -> Plot:
    panels = [
        Panel("R², fitted map", "r2", {"predictor": MAP}),
        Panel("R², identity + bias", "r2", {"predictor": BIASED}),
        Panel(f"Top {results.k}, fitted map", "hit_rate", {"predictor": MAP}),
    ]
    rows = [row for row in _skill_rows(results) if row["metric"] == "cosine"]
    caption = "R² is against predicting the mean answer; its colours end at -1. Top k is by cosine."
    return _by_cell(results, rows, panels, title, caption)


def _choice_by_cell(results: Results, title: str) -> Plot:
    names = {MAP: "Fitted map", BIASED: "Identity + bias", IDENTITY: "Identity"}
    panels = [Panel(name, "accuracy", {"predictor": key}, 0.5) for key, name in names.items()]
    rows = results.rows("choice", metric="cosine")
    return _by_cell(results, rows, panels, title, "Accuracy by cosine. White is chance.")


def _shift_by_cell(results: Results, title: str) -> Plot:
    names = {MAP: "Fitted map", IDENTITY: "Context shift, no map", FULL_SWAP: "Full swap"}
    panels = [Panel(name, "cosine", {"predictor": key}) for key, name in names.items()]
    caption = "Mean cosine with the shift that the steered patch realised."
    return _by_cell(results, results.rows("shift", arm=STEERED), panels, title, caption)


def _by_cell(
    results: Results, rows: Sequence[Row], panels: Sequence[Panel], title: str, caption: str
) -> Plot:
    cells = list(dict.fromkeys(row["cell"] for row in rows if row["cell"] != ALL_CELLS))
    return by_cell(rows, cells, panels, results.depth, title, [caption, results.note])


# Each one's title, the table without whose rows it is empty, and how it is drawn.
_FIGURES: Mapping[str, tuple[str, str, Callable[[Results, str], Plot]]] = {
    "map_skill": ("How well the context state predicts the answer state", "skill", _skill),
    "map_skill_cells": ("The map's skill in each cell", "skill", _skill_by_cell),
    "map_2afc": ("Whether a prediction tells a pair's two answers apart", "choice", _choice),
    "map_2afc_cells": ("The forced choice in each cell", "choice", _choice_by_cell),
    "map_shift": ("Whether the map predicts where a patch moves the answer", "shift", _shift),
    "map_shift_cells": ("Predicted against realised shift in each cell", "shift", _shift_by_cell),
}
