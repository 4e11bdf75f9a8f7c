"""Which figures an order study has, and what each reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.kinds.order.design import OrderDesign
from eps_dagster.reporting.figures import Figures, FigureSpec, footer

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot

STATS, SCORES = "order_stats", "order_scores"


def order_figures(design: OrderDesign) -> Figures:
    bar = design.settings.escalation.entropy
    specs = [
        _spec("comparisons", "methods", STATS, ["methods"]),
        _spec("doubt", "escalation", STATS, ["curves", "escalation"]),
        _spec("comparisons", "positions", STATS, ["positions"]),
        _spec("comparisons", "priors", SCORES, ["priors"]),
        _spec("comparisons", "regimes", STATS, ["regimes"]),
        _spec("doubt", "blind_spot", SCORES, ["predictions"], bar=bar),
    ]
    return Figures(specs, footer(design.settings.model, design.relaxed_gates))


def _spec(module: str, name: str, asset: str, tables: Sequence[str], **settings: Any) -> FigureSpec:
    def draw(job: Job, note: str) -> Plot:
        drawing: Callable[..., Plot] = getattr(import_module(f"{__package__}.{module}"), name)
        return drawing(*(job.table(asset, table) for table in tables), note=note, **settings)

    return FigureSpec(f"order_{name}", [Read(asset, [WHOLE], tuple(tables))], draw, settings)
