"""Which figures a ladder has, and what each reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.kinds.ladder.design import LadderDesign
from eps_dagster.reporting.figures import FigureSpec

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot

_VERSIONS = dict.fromkeys(("ladder_asymmetry", "decay_raw", "decay_normalised"), 2)
_UNITS, _CELLS = "ladder_stats.units", "ladder_cells.ladder_cells"


def ladder_figures(design: LadderDesign, *, has_conjuncts: bool) -> list[FigureSpec]:
    spec = partial(_spec, design)
    bars = design.ladder.gates.separation.model_dump(include={"min_target", "min_netted"})
    rungs = list(design.ladder.rungs)
    figures = [
        spec("rungs", "ladder", [_UNITS]),
        spec("rungs", "ladder_carriers", [_UNITS, _CELLS]),
        spec("rungs", "ladder_trends", ["ladder_stats.trends", "ladder_stats.folds"]),
        spec("rungs", "ladder_asymmetry", ["ladder_stats.asymmetry", _CELLS]),
        spec("instruments", "ladder_separation", ["anchor_gate.gate"], rungs=rungs, bars=bars),
        spec("instruments", "ladder_bridge", ["ladder_reads.bridge"]),
        spec(
            "instruments", "ladder_agreement", ["ladder_reads.measures", "ladder_reads.agreement"]
        ),
        spec("instruments", "ladder_diagnostics", [_UNITS, _CELLS, "bank.pairs"]),
    ]
    conjuncts = spec("instruments", "ladder_conjuncts", ["ladder_reads.conjuncts"])
    return [*figures, *([conjuncts] if has_conjuncts else [])]


def decay_figures(design: LadderDesign) -> list[FigureSpec]:
    spec = partial(_spec, design)
    return [
        spec("decay_curves", "decay_raw", ["decay_stats.curves"]),
        spec("decay_curves", "decay_raw_carriers", ["decay_stats.means"]),
        spec("decay_curves", "decay_normalised", ["decay_stats.curves"]),
        spec("decay_curves", "decay_normalised_carriers", ["decay_stats.means"]),
        spec("decay_contrast", "decay_contrast", ["decay_stats.units"]),
        spec("decay_contrast", "decay_contrast_carriers", ["decay_stats.carriers"]),
        spec(
            "decay_contrast", "decay_sensitivity", ["decay_stats.units", "decay_stats.sensitivity"]
        ),
        spec("decay_contrast", "decay_retention", ["decay_stats.retention"]),
    ]


def _spec(
    design: LadderDesign, module: str, name: str, tables: Sequence[str], **settings: Any
) -> FigureSpec:
    """The function `name` of the module is given the rows of each `asset.table`. Its module is
    imported only to draw, since Matplotlib is slow to load."""
    sources = [(asset, table) for asset, table in (each.split(".") for each in tables)]
    keys = dict.fromkeys(("ladder_cells", "bank"), design.paired)

    def draw(job: Job, note: str) -> Plot:
        drawing: Callable[..., Plot] = getattr(import_module(f"{__package__}.{module}"), name)
        return drawing(*(job.rows(*source) for source in sources), **settings, note=note)

    reads = [Read(asset, keys.get(asset, [WHOLE]), (table,)) for asset, table in sources]
    return FigureSpec(name, reads, draw, settings, _VERSIONS.get(name, 1))
