"""The `stage2_stats` asset."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import model_schema
from eps_dagster.core.step import WHOLE, Output, Read, SimpleStep
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.patching.samples import Row
from eps_dagster.kinds.patching.stage2.profile import (
    CONTRAST,
    PROFILE,
    attention_contrast,
    kept_by_edit,
    layer_profile,
)
from eps_dagster.kinds.patching.stage2.selection_steps import Selection
from eps_dagster.kinds.patching.steps.base import DesignStep
from eps_dagster.kinds.patching.units import UnitSpec

CELLS = "stage2_cells"


class EditStats(DesignStep, SimpleStep):
    """For each selected unit: mean F by layer and dose with intervals, the pairs behind
    its best edit, and full against linear attention. Exploratory, since the units were selected."""

    name = "stage2_stats"
    tables: Mapping[str, pa.Schema] = {
        "profile": PROFILE,
        "contrast": CONTRAST,
        "best_pairs": model_schema(CELLS).append(pa.field("is_testable", pa.bool_())),
    }
    icons = ("numpy", "parquet")
    is_partitioned = False

    def reads(self, partition: str) -> Sequence[Read]:
        cells = list(self.design.cells)
        return [
            Read(Selection.name, [WHOLE], ("selected", "why_none")),
            Read(CELLS, cells, (CELLS,)),
            Read("bank", cells[:1], ("model",)),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        stats = self.options.analysis.model_dump(exclude={"alpha"})
        return {"by_carrier": self._counting_carriers(), **stats}

    def build(self, job: Job, services: Services) -> Output:
        if why_none := job.rows(Selection.name, "why_none"):
            return Output(empty_reason=why_none[0]["reason"])
        cells, stats = job.table(CELLS, CELLS), self.options.analysis
        layer_types = job.rows("bank", "model")[0]["layer_types"]
        files: dict[str, list[Row]] = {name: [] for name in self.tables}
        for row in job.rows(Selection.name, "selected"):
            by_carrier = row["cell"] in self._counting_carriers()
            unit = UnitSpec(row["cell"], row["slot"], None, by_carrier)
            kept = kept_by_edit(cells, unit.cell, unit.slot, stats)
            profile = layer_profile(unit, kept, layer_types, stats)
            files["profile"] += profile
            files["contrast"] += attention_contrast(unit, kept, layer_types, stats)
            files["best_pairs"] += [
                arm | {"is_testable": edit["is_testable"]}
                for edit in profile
                if edit["is_best"]
                for pair in kept[edit["layer"], edit["dose"]]
                for arm in pair.values()
            ]
        return Output(files)

    def _counting_carriers(self) -> list[str]:
        return [cell.name for cell in self.design.cells.values() if cell.counts_carriers]
