"""Build a ladder's `ladder_stats`, `ladder_json` and `margin_stats`."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.extend import Job, Output, Pins, Row, Services, SummaryStep
from eps_dagster.kinds.ladder.design import LadderStep
from eps_dagster.kinds.ladder.tables import SQL
from eps_dagster.kinds.ladder.trends import trend_rows
from eps_dagster.kinds.ladder.verdicts import asymmetry_rows, effects_of, unit_rows
from eps_dagster.kinds.patching.margin import validation


class LadderStats(LadderStep):
    """This asset holds a verdict for each direction and slot, the trend of F over the rungs, and
    the asymmetry of erasing and installing. Carriers are the independent units."""

    version = 2
    tables = SQL.schemas("ladder_stats")
    icons = ("scipy", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        ranks = [[name, rung.rank] for name, rung in self.ladder.rungs.items()]
        chosen = {"slots": list(self.options.slots), "estimators": self.options.estimators}
        return {"ranks": ranks, **chosen, **self.ladder.stats.model_dump()}

    def build(self, job: Job, services: Services) -> Output:
        cells, estimators = job.rows("ladder_cells", "ladder_cells"), self.options.estimators
        effects = effects_of(cells)
        run = {row["rung"] for row in job.rows("anchor_gate", "gate") if row["rung_survived"]}
        directions, slots = list(self.design.directions.values()), self.options.slots
        settings, installs = self.ladder.stats, self.design.installs.values()
        trends, folds = trend_rows(directions, slots, effects, settings, estimators)
        units = unit_rows(directions, slots, cells, run, settings, estimators)
        asymmetry = list(asymmetry_rows(installs, slots, effects, settings.intervals(estimators)))
        return Output({"units": units, "trends": trends, "folds": folds, "asymmetry": asymmetry})


class LadderJson(SummaryStep, LadderStep):
    """`stats.json` holds the ladder's and the decay's statistics, and the settings behind them."""

    shown = frozenset({"draws", "sampling", "measures", "estimators", "stats", "decay"})

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            **pins.model(self.options.model).record(),
            "judges": [judge.name for judge in self.design.judges],
            "relaxed_gates": self.design.relaxed_gates,
            "settings": self.ladder.model_dump(mode="json", include=set(self.shown)),
        }

    def results(self, job: Job) -> Row:
        merged: Row = {}
        for read in self.reads(job.partition):
            prefix = read.asset.removesuffix("_stats")
            merged |= {f"{prefix}_{name}": job.rows(read.asset, name) for name in read.files}
        return merged


class MarginStats(validation.MarginStats):
    effects, column = "ladder_cells", "f_target"
