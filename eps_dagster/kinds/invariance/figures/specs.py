"""Which figures an invariance study has, and what each reads."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.core.summary import STATS_FILE
from eps_dagster.kinds.invariance.design import Design
from eps_dagster.kinds.invariance.report import cautions, read_stats
from eps_dagster.kinds.invariance.steps.base import HELD_OUT, POLICY, SEARCH, STATS
from eps_dagster.reporting.figures import Figures, FigureSpec

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot


def invariance_figures(design: Design) -> Figures:
    learning = Read(SEARCH, [WHOLE], ("rounds",)), Read(POLICY, [WHOLE], ("policy",))
    figures = [
        _spec("shares", "sensitivity"),
        _spec("margins", "margins", Read(HELD_OUT, design.held_out, ("pairs",))),
        _spec("shares", "evidence"),
        _spec("shares", "frames"),
        *([] if design.policy else [_spec("search", "rounds", *learning)]),
    ]
    return Figures(figures, "")  # the footer is made from stats.json


def _spec(module: str, name: str, *tables: Read) -> FigureSpec:
    """The function `name` of the module is given `stats.json`, and the rows of each table."""

    def draw(job: Job, _: str) -> Plot:
        stats = read_stats(job.shards(STATS, STATS_FILE)[WHOLE])
        rows = (job.rows(read.asset, *read.files) for read in tables)
        drawing = getattr(import_module(f"{__package__}.{module}"), name)
        relaxed = ", ".join(stats["relaxed_gates"])
        note = stats["model"] + (relaxed and f". Relaxed gates: {relaxed}")
        return drawing(stats, *rows, notes=[*cautions(stats), note])

    return FigureSpec(name, [Read(STATS, [WHOLE], (STATS_FILE,)), *tables], draw, version=2)
