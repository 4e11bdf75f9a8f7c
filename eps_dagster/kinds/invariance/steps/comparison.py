"""The `invariance_comparison` asset."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.extend import ComparisonStep, Job, Output, Pins, Services
from eps_dagster.kinds.invariance.comparison import EFFECTS, compare
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.names import STATS
from eps_dagster.kinds.invariance.tables import SQL


class InvarianceComparison(InvarianceStep, ComparisonStep):
    """This study against each one that `compare_with` names, on their held-out stories."""

    version = 2
    tables = SQL.schemas("invariance_comparison")
    peer_summary, peer_files, unfinished = STATS, EFFECTS, "is no finished invariance study"

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.options.stats.model_dump()

    def compare(self, job: Job, peer: Job, services: Services) -> Output:
        found = compare(job, peer, self.options.stats)
        tables = {"comparison": found.contrasts, "models": found.models}
        return Output(tables, {"warnings": found.warnings})
