"""Which figures a coupling study has, and what each reads."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.kinds.coupling.design import Design
from eps_dagster.kinds.coupling.hypotheses import caveat
from eps_dagster.kinds.coupling.names import WEIGHT_ASSETS
from eps_dagster.reporting.figures import FigureSpec

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot

STATS = "coupling_stats"


def coupling_figures(design: Design) -> list[FigureSpec]:
    losses = [Read(WEIGHT_ASSETS[s], list(design.cells(s)), ("losses",)) for s in design.stages]

    def draw_losses(job: Job, note: str) -> Plot:
        from eps_dagster.kinds.coupling.figures.losses import training_losses

        return training_losses([r for read in losses for r in job.rows(read.asset, "losses")], note)

    return [
        _of_results(design, "accuracy", "means", "seeds"),
        _of_results(design, "accuracy_by_stage", "means"),
        _of_results(design, "differences", "contrasts"),
        FigureSpec("training_losses", losses, draw_losses),
    ]


def _of_results(design: Design, name: str, *tables: str) -> FigureSpec:
    stats = design.settings.stats

    def draw(job: Job, note: str) -> Plot:
        footer = [caveat(job.rows(STATS, "means"), stats.min_questions), note]
        drawing = getattr(import_module(f"{__package__}.results"), name)
        return drawing(*(job.rows(STATS, table) for table in tables), stats, footer)

    return FigureSpec(name, [Read(STATS, [WHOLE], ("means", *tables))], draw, stats.model_dump())
