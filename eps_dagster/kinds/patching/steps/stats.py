"""The `stats` and `stats_json` assets: a verdict for each cell and slot."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, Read, SimpleStep
from eps_dagster.core.summary import SummaryStep
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.patching.bank import Cell
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.locus import SHARED_PREFIX
from eps_dagster.kinds.patching.settings import NO_FAMILY, SLOTS
from eps_dagster.kinds.patching.steps.base import DesignStep
from eps_dagster.kinds.patching.units import UNITS, UnitSpec, summarise_units
from eps_dagster.names import escape
from eps_dagster.store.shard import Row

STORED_UNITS = UNITS.append(pa.field("shuffled_donor", pa.string()))


def measured_cells(design: Design) -> list[Cell]:
    return [cell for cell in design.cells.values() if not cell.settings.control]


def families(design: Design) -> list[str]:
    named = (escape(cell.settings.family) for cell in measured_cells(design))
    return [*(key for key in dict.fromkeys(named) if key != NO_FAMILY), NO_FAMILY]


def in_bank_order(units: pa.Table, design: Design) -> pa.Table:
    cells = [cell.name for cell in design.cells.values()]
    ranks = [(cells.index(row["cell"]), SLOTS.index(row["slot"])) for row in units.to_pylist()]
    return units.take(sorted(range(len(ranks)), key=ranks.__getitem__))


class Stats(DesignStep, SimpleStep):
    """For each unit of a Holm family: means with intervals, the tests against both nulls, and the
    read x write verdict. `other` holds the units outside every family."""

    name = "stats"
    version = 3
    tables: Mapping[str, pa.Schema] = {"units": STORED_UNITS}
    icons = ("scipy", "parquet")

    def partitions(self) -> Sequence[str]:
        return families(self.design)

    def reads(self, partition: str) -> Sequence[Read]:
        cells = [cell.key for cell in self._candidates(partition)]
        return [
            Read("bank", cells, ("cell", "donors")),
            Read("f_cells", cells, ("f_cells",)),
            Read("probe", cells, ("probes",)),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        cells = self._candidates(partition)
        return {
            "cells": [[cell.name, cell.settings.family, cell.counts_carriers] for cell in cells],
            "slots": list(self.options.slots),
            **self.options.analysis.model_dump(),
        }

    def build(self, job: Job, services: Services) -> Output:
        loci = {row["cell"]: row["locus"] for row in job.rows("bank", "cell")}
        units = []
        for cell in self._candidates(job.partition):
            for slot in self.options.slots:
                # Where A and B share their prefix, steering installs the state that was there.
                is_degenerate = slot == "pe" and loci[cell.name] in SHARED_PREFIX
                family = NO_FAMILY if is_degenerate else cell.settings.family
                if escape(family) == job.partition:
                    tested_in = None if family == NO_FAMILY else family
                    units.append(UnitSpec(cell.name, slot, tested_in, cell.counts_carriers))
        if not units:
            return Output(empty_reason="no unit belongs here")
        f_cells, probes = job.table("f_cells", "f_cells"), job.table("probe", "probes")
        table = summarise_units(units, f_cells, probes, self.options.analysis)
        return Output({"units": table.append_column("shuffled_donor", _donor_kinds(units, job))})

    def _candidates(self, partition: str) -> list[Cell]:
        cells = measured_cells(self.design)
        return [cell for cell in cells if partition in (NO_FAMILY, escape(cell.settings.family))]


def _donor_kinds(units: Sequence[UnitSpec], job: Job) -> pa.Array:
    """Whether each unit's shuffled null holds a third value, or the recipient's own."""
    kinds: dict[tuple[str, str], set[str]] = {(unit.cell, unit.slot): set() for unit in units}
    for row in job.rows("bank", "donors"):
        if row["arm"] == "shuffled" and row["donor_kind"]:
            kinds.get((row["cell"], row["slot"]), set()).add(row["donor_kind"])
    return pa.array([" and ".join(sorted(found)) or None for found in kinds.values()], pa.string())


class StatsJson(SummaryStep, DesignStep):
    """Every family's units merged into `stats.json`, with the settings that produced them."""

    name = "stats_json"

    def reads(self, partition: str) -> Sequence[Read]:
        return [Read("stats", families(self.design), ("units",))]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        shown = {"draws", "sampling", "measures", "stats", "probe"}
        return {
            **pins.model(self.options.model).record(),
            "judges": [judge.name for judge in self.design.judges],
            "estimators": self.options.estimators,
            "relaxed_gates": self.options.gates.relaxed,
            "settings": self.options.model_dump(mode="json", include=shown),
        }

    def results(self, job: Job) -> Row:
        units = in_bank_order(job.table("stats", "units"), self.design).to_pylist()
        return {
            "family_m": {u["family"]: u["holm_family_m"] for u in units if u["holm_family_m"]},
            "per_cell": {f"{escape(unit['cell'])}|{unit['slot']}": unit for unit in units},
        }
