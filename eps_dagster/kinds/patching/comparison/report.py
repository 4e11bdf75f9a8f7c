"""Build the report that `eps compare` prints for two patching studies."""

from collections.abc import Sequence

from eps_dagster.extend import Job, Report, Row, interval, number
from eps_dagster.kinds.patching.comparison.transfer import compare_effects, spearman_line
from eps_dagster.kinds.patching.effect_measures import measure_named
from eps_dagster.kinds.patching.settings.analysis import StatsSettings
from eps_dagster.kinds.patching.settings.transfer import TransferSettings


def compare_report(a: Job, b: Job, stats: Row) -> tuple[Report, Sequence[str]]:
    transfer = compare_effects(a, b, TransferSettings(), StatsSettings.model_validate(stats))
    units, summary = transfer.units, transfer.summary
    changed = sum(unit["verdict"] != unit["other_verdict"] for unit in units)
    notes = [
        f"{changed} of {len(units)} verdicts differ.",
        f"Family {summary['family']}: {spearman_line(summary)}",
    ]
    rows = [comparison_row(unit, "cell", "n_paired") for unit in units]
    header = comparison_header("cell", "pairs", measure_named(summary["measure"]).name)
    return Report(header, rows, notes), summary["warnings"]


def comparison_header(unit: str, counted: str, f: str = "F") -> list[str]:
    return [unit, "slot", f"{f} in A", f"{f} in B", counted, "A less B", "verdict in A", "in B"]


def comparison_row(unit: Row, name: str, count: str) -> list[str]:
    is_same = unit["verdict"] == unit["other_verdict"]
    return [
        unit[name],
        unit["slot"],
        number(unit["steered_mean"]),
        number(unit["other_steered_mean"]),
        str(unit[count]),
        interval(unit, "difference"),
        unit["verdict"],
        "the same" if is_same else unit["other_verdict"],
    ]
