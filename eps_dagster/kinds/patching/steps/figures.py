"""The headline figures: F by type, and read against write."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from eps_dagster.core.job import Job
from eps_dagster.core.step import Read
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.steps.stats import families, in_bank_order, measured_cells
from eps_dagster.reporting.figures import FigureSpec, footer

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot


def headline_figures(design: Design) -> list[FigureSpec]:
    reads = [
        Read("stats", families(design), ("units",)),
        Read("f_cells", [cell.key for cell in measured_cells(design)], ("f_cells",)),
    ]
    order = [cell.name for cell in design.cells.values()]
    settings = {"order": order, **design.settings.analysis.model_dump()}
    names = ("f_by_type", "f_by_type_pairs", "read_write")
    return [FigureSpec(name, reads, partial(_draw, name, design), settings, 2) for name in names]


def footer_note(design: Design) -> str:
    judges = ", ".join(judge.name for judge in design.judges)
    published = ["estimators: published"] if design.settings.estimators == "published" else []
    return footer(design.settings.model, design.relaxed_gates, f"judge: {judges}", *published)


def _draw(name: str, design: Design, job: Job, note: str) -> Plot:
    from eps_dagster.kinds.patching.figures import draw

    units = in_bank_order(job.table("stats", "units"), design)
    return draw(name, units, job.table("f_cells", "f_cells"), design.settings.analysis, note)
