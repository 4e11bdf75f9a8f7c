"""The `figures` asset of any kind of study: a partition for each figure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, Read, SimpleStep
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import ModelSettings, Pins
from eps_dagster.store.objects import Payload

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot

FORMATS = ("png", "pdf")


@dataclass(frozen=True)
class FigureSpec:
    """`draw` gets the job and a note for the footer, and runs in the house style. It imports its
    plotting code when called, so that loading the definitions stays quick."""

    name: str
    reads: Sequence[Read]
    draw: Callable[[Job, str], Plot]
    settings: Mapping[str, Any] = field(default_factory=dict)  # all else that `draw` depends on
    version: int = 1  # raise it when the drawing changes


class Figures(SimpleStep):
    """Each figure as PNG and PDF, with the numbers that it plots."""

    name = "figures"
    icons = ("matplotlib",)

    def __init__(self, figures: Sequence[FigureSpec], note: str) -> None:
        self._figures, self._note = {figure.name: figure for figure in figures}, note

    def partitions(self) -> Sequence[str]:
        return list(self._figures)

    def reads(self, partition: str) -> Sequence[Read]:
        return self._figures[partition].reads

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        figure = self._figures[partition]
        return {"note": self._note, "drawing": figure.version, **figure.settings}

    def exports(self, partition: str) -> Mapping[str, str]:
        return figure_exports("figure", partition)

    def build(self, job: Job, services: Services) -> Output:
        return Output(figure_files(lambda: self._figures[job.partition].draw(job, self._note)))


def footer(model: ModelSettings, relaxed_gates: Sequence[str], *more: str) -> str:
    named = f"{model.name} with {model.adapter_name}" if model.adapter else model.name
    relaxed = [f"relaxed gates: {', '.join(relaxed_gates)}"] if relaxed_gates else []
    return "; ".join([named, *more, *relaxed])


def figure_files(draw: Callable[[], Plot], stem: str = "figure") -> dict[str, Payload]:
    from eps_dagster.reporting.plotting import house_style, render

    with house_style():
        plot = draw()
    images = render(plot.figure)
    files: dict[str, Payload] = {f"{stem}.{suffix}": images[suffix] for suffix in FORMATS}
    # DuckDB cannot open a Parquet file without columns, which a figure of nothing may have.
    return files | ({_plotted(stem): plot.data} if plot.data.num_columns else {})


def figure_exports(stem: str, name: str) -> dict[str, str]:
    files = {f"{stem}.{suffix}": f"figures/{name}.{suffix}" for suffix in FORMATS}
    return files | {_plotted(stem): f"figures/{name}.parquet"}


def _plotted(stem: str) -> str:
    return "plotted" if stem == "figure" else f"{stem}_plotted"
