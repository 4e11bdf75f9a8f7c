"""`eps compare`."""

from eps_dagster.cli.terminal import print_table, say, warn
from eps_dagster.errors import InputError
from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.comparison.results import EFFECTS, SUMMARY, finished_results
from eps_dagster.patching.comparison.settings import TransferSettings
from eps_dagster.patching.comparison.transfer import compare_effects, spearman_line
from eps_dagster.patching.report import interval, number
from eps_dagster.pipeline.job import Job
from eps_dagster.store.ancestry import with_ancestors
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.shard import Row
from eps_dagster.workspace import Workspace


def compare_studies(first: str, second: str) -> None:
    workspace = Workspace.current()
    found = [_results(workspace, reference) for reference in (first, second)]
    a, b = (
        Job(workspace.store, "", [(m, EFFECTS[m.asset]) for m in each if m.asset in EFFECTS])
        for each in found
    )
    (summary,) = (manifest for manifest in found[0] if manifest.asset == SUMMARY)
    stats = StatsSettings.model_validate(summary.recipe.settings["settings"]["stats"])
    transfer = compare_effects(a, b, TransferSettings(), stats)
    if not transfer.units:
        raise InputError(f"{first} and {second} have no cell and slot in common.")

    header = ["cell", "slot", "F in A", "F in B", "pairs", "A less B", "verdict in A", "in B"]
    say(f"A is {first}, and B is {second}.\n")
    print_table(header, map(_unit_row, transfer.units))
    changed = sum(unit["verdict"] != unit["other_verdict"] for unit in transfer.units)
    say(f"\n{changed} of {len(transfer.units)} verdicts differ.")
    say(f"Family {transfer.summary['family']}: {spearman_line(transfer.summary)}")
    for warning in transfer.summary["warnings"]:
        warn(warning)


def _unit_row(unit: Row) -> list[str]:
    is_same = unit["verdict"] == unit["other_verdict"]
    return [
        unit["cell"],
        unit["slot"],
        number(unit["steered_mean"]),
        number(unit["other_steered_mean"]),
        str(unit["n_paired"]),
        interval(unit, "difference"),
        unit["verdict"],
        "the same" if is_same else unit["other_verdict"],
    ]


def _results(workspace: Workspace, reference: str) -> list[Manifest]:
    """`tone` is a study's present results, and `tone@1` the first that it ever had."""
    store = workspace.store
    name, at, version = reference.partition("@")
    name = name if name in store.studies() else workspace.find(name).name
    if not (current := finished_results(store, name, EFFECTS)):
        raise InputError(f"{name} has no results yet. Start with: eps run {name}")
    if not at:
        return current
    versions = dict(enumerate(store.history(name, SUMMARY), 1))
    if not (version.isdecimal() and int(version) in versions):
        raise InputError(f"{name} has the versions {name}@1 to {name}@{len(versions)}.")
    return with_ancestors(store, versions[int(version)])
