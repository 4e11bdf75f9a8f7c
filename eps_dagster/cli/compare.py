"""`eps compare`."""

from eps_dagster.cli.terminal import print_table, say, warn
from eps_dagster.core.freshness import check
from eps_dagster.core.job import Job
from eps_dagster.core.study import Report
from eps_dagster.core.workspace import KINDS, Workspace
from eps_dagster.errors import InputError
from eps_dagster.kinds.invariance import comparison as invariances
from eps_dagster.kinds.ladder import transfer as ladders
from eps_dagster.kinds.ladder.settings import LadderStatsSettings
from eps_dagster.kinds.patching.analysis_settings import StatsSettings
from eps_dagster.kinds.patching.comparison import results as patchings
from eps_dagster.kinds.patching.comparison.settings import TransferSettings
from eps_dagster.kinds.patching.comparison.transfer import compare_effects, spearman_line
from eps_dagster.kinds.patching.effect_measures import measure_named
from eps_dagster.reporting.text import interval, number
from eps_dagster.settings import IntervalSettings
from eps_dagster.store.ancestry import with_ancestors
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.shard import Row
from eps_dagster.store.store import Store

# By summary asset, the files that a comparison reads.
COMPARED = {kind.SUMMARY: kind.EFFECTS for kind in (patchings, ladders, invariances)}


def compare_studies(first: str, second: str, *, may_be_stale: bool) -> None:
    workspace = Workspace.current()
    (summary, a), (other_summary, b) = (_results(workspace, each) for each in (first, second))
    if summary.asset != other_summary.asset:
        raise InputError(f"{first} and {second} are different kinds of study.")
    given = {first: summary.study, second: other_summary.study}
    present = dict.fromkeys(name for reference, name in given.items() if "@" not in reference)
    stale = [each for name in present if (each := check(workspace, name)).why]
    if stale and not may_be_stale:
        reasons = "\n".join(str(each.message) for each in stale)
        raise InputError(f"{reasons}\nTo compare the results as they are, add --stale.")
    by_summary = {ladders.SUMMARY: _ladders, invariances.SUMMARY: _invariances}
    compare = by_summary.get(summary.asset, _patchings)
    report, warnings = compare(a, b, summary.recipe.settings["settings"]["stats"])
    if not report.rows:
        raise InputError(f"{first} and {second} have no {report.header[0]} and slot in common.")

    say(f"A is {first}, and B is {second}.")
    for each in stale:
        say(str(each.message))
    say()
    print_table(report.header, report.rows)
    for line in ("", *report.notes):
        say(line)
    for warning in warnings:
        warn(warning)


def _patchings(a: Job, b: Job, stats: Row) -> tuple[Report, list[str]]:
    transfer = compare_effects(a, b, TransferSettings(), StatsSettings.model_validate(stats))
    units, summary = transfer.units, transfer.summary
    changed = sum(unit["verdict"] != unit["other_verdict"] for unit in units)
    notes = [
        f"{changed} of {len(units)} verdicts differ.",
        f"Family {summary['family']}: {spearman_line(summary)}",
    ]
    rows = [_unit_row(unit, "cell", "n_paired") for unit in units]
    header = _header("cell", "pairs", measure_named(summary["measure"]).name)
    return Report(header, rows, notes), summary["warnings"]


def _ladders(a: Job, b: Job, stats: Row) -> tuple[Report, list[str]]:
    transfer = ladders.compare_ladders(a, b, LadderStatsSettings.model_validate(stats))
    rows = [_unit_row(unit, "direction", "n_carriers") for unit in transfer.units]
    return Report(_header("direction", "carriers"), rows, [transfer.summary]), transfer.warnings


def _invariances(a: Job, b: Job, stats: Row) -> tuple[Report, list[str]]:
    found = invariances.compare(a, b, IntervalSettings.model_validate(stats))
    return invariances.comparison_report(found), found.warnings


def _header(unit: str, counted: str, f: str = "F") -> list[str]:
    return [unit, "slot", f"{f} in A", f"{f} in B", counted, "A less B", "verdict in A", "in B"]


def _unit_row(unit: Row, name: str, count: str) -> list[str]:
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


def _results(workspace: Workspace, reference: str) -> tuple[Manifest, Job]:
    """`tone` is a study's present results, and `tone@1` the first that it ever had."""
    store = workspace.store
    name, at, version = reference.partition("@")
    name = name if name in store.studies() else workspace.find(name).name
    summary = next((m for asset in COMPARED for m in store.all_current(name, asset)), None)
    if summary is None:
        _require_comparable(workspace, name)
        raise InputError(f"{name} has no results yet. Start with: eps run {name}")
    if not at:
        return summary, _reading(store, summary, store.all_current(name))
    versions = dict(enumerate(store.history(name, summary.asset), 1))
    if not (version.isdecimal() and int(version) in versions):
        raise InputError(f"{name} has the versions {name}@1 to {name}@{len(versions)}.")
    summary = store.manifest(versions[int(version)])
    return summary, _reading(store, summary, with_ancestors(store, summary))


def _require_comparable(workspace: Workspace, name: str) -> None:
    stored = (m.recipe.step.partition("/")[0] for m in workspace.store.all_current(name))
    kind = next(stored, None) or workspace.find(name).kind
    if kind in KINDS and KINDS[kind].summary_asset not in COMPARED:
        raise InputError(
            f"{name} is of the kind `{kind}`, and `eps compare` takes patching, ladder and "
            "invariance studies. `eps sql` has its tables, with every study's rows side by side."
        )


def _reading(store: Store, summary: Manifest, manifests: list[Manifest]) -> Job:
    files = COMPARED[summary.asset]
    return Job(store, "", [(m, files[m.asset]) for m in manifests if m.asset in files])
