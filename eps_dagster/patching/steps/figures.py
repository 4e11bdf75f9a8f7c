"""The `figures` asset."""

from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster.patching.steps.base import DesignStep
from eps_dagster.patching.steps.stats import families, in_bank_order, measured_cells
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, Read, SimpleStep

FORMATS = ("png", "pdf")


class Figures(DesignStep, SimpleStep):
    """Each figure as PNG and PDF, with the numbers that it plots."""

    name = "figures"
    kinds = ("matplotlib",)

    def partitions(self) -> Sequence[str]:
        return ("f_by_type", "f_by_type_pairs", "read_write")

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read("stats", families(self.design), ("units",)),
            Read("f_cells", [cell.key for cell in measured_cells(self.design)], ("f_cells",)),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        order = [cell.name for cell in self.design.cells.values()]
        return {"note": self._note(), "order": order, **self.options.stats.model_dump()}

    def exports(self, partition: str) -> Mapping[str, str]:
        files = {f"figure.{suffix}": f"figures/{partition}.{suffix}" for suffix in FORMATS}
        return files | {"plotted": f"figures/{partition}.parquet"}

    def build(self, job: Job, services: Services) -> Output:
        from eps_dagster.patching.figures import draw
        from eps_dagster.plotting import render

        units = in_bank_order(job.table("stats", "units"), self.design)
        f_cells = job.table("f_cells", "f_cells")
        plot = draw(job.partition, units, f_cells, self.options.stats, self._note())
        images = render(plot.figure)
        return Output({f"figure.{s}": images[s] for s in FORMATS} | {"plotted": plot.data})

    def _note(self) -> str:
        model, relaxed = self.options.model, self.options.gates.relaxed
        return "; ".join(
            [
                f"{model.id} with {model.adapter}" if model.adapter else model.id,
                f"judge: {', '.join(judge.name for judge in self.design.judges)}",
                *([f"relaxed gates: {', '.join(relaxed)}"] if relaxed else []),
            ]
        )
