"""Build the `stage2_stats` asset."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from eps_dagster.extend import Job, Output, Pins, Row, Services
from eps_dagster.kinds.patching.design import PatchingStep
from eps_dagster.kinds.patching.stage2 import profile
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.kinds.patching.units import UnitSpec

CELLS = "stage2_cells"


class Stage2Stats(PatchingStep):
    """Report each selected unit's mean F by layer and dose with intervals, the pairs behind its
    best edit, and full against linear attention. It is exploratory, since the units were
    selected."""

    tables = {
        **SQL.schemas("stage2_stats"),
        "best_pairs": SQL.schema(CELLS).append(pa.field("is_testable", pa.bool_())),
    }
    icons = ("numpy", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        stats = self.options.analysis.model_dump(exclude={"alpha"})
        return {"by_carrier": self._counting_carriers(), **stats}

    def build(self, job: Job, services: Services) -> Output:
        if why_none := job.rows("stage2_selection", "why_none"):
            return Output(empty_reason=why_none[0]["reason"])
        cells, stats = job.table(CELLS, CELLS), self.options.analysis
        layer_types = job.rows("bank", "model")[0]["layer_types"]
        files: dict[str, list[Row]] = {name: [] for name in self.tables}
        for row in job.rows("stage2_selection", "selected"):
            by_carrier = row["cell"] in self._counting_carriers()
            unit = UnitSpec(row["cell"], row["slot"], None, by_carrier)
            kept = profile.kept_by_edit(cells, unit.cell, unit.slot, stats)
            edits = profile.layer_profile(unit, kept, layer_types, stats)
            files["profile"] += edits
            files["contrast"] += profile.attention_contrast(unit, kept, layer_types, stats)
            files["best_pairs"] += [
                arm | {"is_testable": edit["is_testable"]}
                for edit in edits
                if edit["is_best"]
                for pair in kept[edit["layer"], edit["dose"]]
                for arm in pair.values()
            ]
        return Output(files)

    def _counting_carriers(self) -> list[str]:
        return [cell.name for cell in self.design.cells.values() if cell.counts_carriers]
