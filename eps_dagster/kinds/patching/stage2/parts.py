"""What this analysis adds to a study."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import SqlStep, model_schema
from eps_dagster.core.step import WHOLE, Read, Step
from eps_dagster.kinds.patching.analysis_settings import Analysis
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.stage2.edits import Edits, EditScores
from eps_dagster.kinds.patching.stage2.selection_steps import AuditedFraction, Selection
from eps_dagster.kinds.patching.stage2.stats_step import CELLS, EditStats
from eps_dagster.reporting.figures import FigureSpec

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot

TABLES: Mapping[str, Mapping[str, pa.Schema]] = {
    **{s.name: s.tables for s in (AuditedFraction, Selection, Edits, EditScores, EditStats)},
    CELLS: {CELLS: model_schema(CELLS)},
}


class _Figure(NamedTuple):
    table: str
    title: str
    if_empty: str  # although units were selected


_FIGURES = {
    "layers": _Figure("profile", "What one layer's edit reproduces, by depth and dose", "no edit"),
    "pairs": _Figure(
        "best_pairs", "The pairs behind each unit's best edit", "no edit keeps a pair"
    ),
    "attention": _Figure(
        "contrast",
        "Edits at full against linear attention",
        "the edited layers do not include both kinds of attention",
    ),
}


def steps(design: Design) -> list[Step]:
    variables = {"coherence_above": design.settings.measures.coherence_above}
    return [
        AuditedFraction(design),
        Selection(design),
        Edits(design),
        EditScores(design),
        SqlStep(CELLS, list(design.cells), design.partitions_behind, variables),
        EditStats(design),
    ]


def figures(design: Design) -> list[FigureSpec]:
    settings = design.settings.analysis
    why_none = Read(Selection.name, [WHOLE], ("why_none",))
    return [
        FigureSpec(
            f"stage2_{name}",
            [Read(EditStats.name, [WHOLE], (figure.table,)), why_none],
            partial(_draw, name, settings),
            settings.model_dump(include={"min_pairs", "estimators"}),
        )
        for name, figure in _FIGURES.items()
    ]


def _draw(name: str, settings: Analysis, job: Job, note: str) -> Plot:
    from eps_dagster.kinds.patching.stage2 import drawing, figures

    figure = _FIGURES[name]
    table = job.table(EditStats.name, figure.table)
    if table.num_rows:
        return getattr(figures, name)(table, figure.title, settings, note)
    reasons = (row["reason"] for row in job.rows(Selection.name, "why_none"))
    return drawing.nothing_to_show(figure.title, next(reasons, figure.if_empty), table.schema, note)
