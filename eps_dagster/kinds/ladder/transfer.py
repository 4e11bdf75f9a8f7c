"""Compare two ladders on the directions and slots that both of them tested."""

from collections.abc import Sequence
from dataclasses import dataclass

from eps_dagster.core.kind import Files
from eps_dagster.core.tables import interval_columns
from eps_dagster.extend import Job, Report, Row
from eps_dagster.kinds.ladder.design import NULLS
from eps_dagster.kinds.ladder.settings import LadderStatsSettings, Resampling
from eps_dagster.kinds.ladder.verdicts import LadderVerdict, effects_of, over_carriers
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.comparison.report import comparison_header, comparison_row
from eps_dagster.kinds.patching.comparison.transfer import differences
from eps_dagster.stats import EFFECT, Estimators, rank_correlation

SUMMARY = "ladder_json"
EFFECTS: Files = {
    "bank": ("contexts",),
    "ladder_cells": ("ladder_cells",),
    "ladder_stats": ("units",),
    SUMMARY: ("stats.json",),
}


@dataclass(frozen=True)
class LadderComparison:
    units: list[Row]
    carriers: list[Row]  # the steered F_target of both, where both have the carrier
    warnings: list[str]

    @property
    def summary(self) -> str:
        ours, theirs = (
            [unit[name] for unit in self.units] for name in ("steered_mean", "other_steered_mean")
        )
        n, rho, _ = rank_correlation(ours, theirs)
        flips = sum(unit["verdict"] != unit["other_verdict"] for unit in self.units)
        correlation = "" if rho is None else f", and their steered F has a Spearman of {rho:.2f}"
        return f"{flips} of the {n} verdicts that both ladders have differ{correlation}."


def compare_ladders(own: Job, other: Job, settings: Resampling) -> LadderComparison:
    ours, theirs = (effects_of(job.rows("ladder_cells", "ladder_cells")) for job in (own, other))
    units: list[Row] = []
    carriers: list[Row] = []
    (own_units, used), (their_units, their_used) = _tested(own), _tested(other)
    for key, unit in own_units.items():
        if their_unit := their_units.get(key):
            place = {"direction": unit["direction"], "slot": unit["slot"]}
            a, b = ours[*key, STEERED], theirs[*key, STEERED]
            shared = sorted(a.keys() & b.keys())
            carriers += (place | {"carrier": k, "f": a[k], "other_f": b[k]} for k in shared)
            gaps = {k: a[k] - b[k] for k in shared}
            paired = over_carriers(gaps, shared, settings.intervals(used), EFFECT.of_difference)
            units.append(
                place
                | _side(unit)
                | {f"other_{name}": value for name, value in _side(their_unit).items()}
                | {"n_carriers": paired.n, **interval_columns("difference", paired)}
            )
    warnings = differences(own, other, SUMMARY)
    if used != their_used:
        warnings.append(f"The estimators differ: {used}, against {their_used}.")
    return LadderComparison(units, carriers, warnings)


def _tested(job: Job) -> tuple[dict[tuple[str, str], Row], Estimators]:
    """Return the tested units and their estimators, which are the published ones unless named."""
    units = job.rows("ladder_stats", "units")
    tested = (unit for unit in units if unit["verdict"] != LadderVerdict.UNTESTABLE)
    estimators: Estimators = units[0].get("estimators") or "published"
    return {(unit["direction"], unit["slot"]): unit for unit in tested}, estimators


def _side(unit: Row) -> Row:
    gap = unit["steered_lo"] - max(unit[f"{arm}_hi"] for arm in NULLS)
    return {"steered_mean": unit["steered_mean"], "verdict": unit["verdict"], "gap": gap}


def compare_report(a: Job, b: Job, stats: Row) -> tuple[Report, Sequence[str]]:
    transfer = compare_ladders(a, b, LadderStatsSettings.model_validate(stats))
    rows = [comparison_row(unit, "direction", "n_carriers") for unit in transfer.units]
    header = comparison_header("direction", "carriers")
    return Report(header, rows, [transfer.summary]), transfer.warnings
