from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from eps_dagster.cli.terminal import print_table, say, warn
from eps_dagster.core import BuildStatus, Job, Workspace
from eps_dagster.core.freshness import check
from eps_dagster.core.kind import Headline, Kind
from eps_dagster.core.registry import registry
from eps_dagster.core.study import Report
from eps_dagster.core.summary import STATS_FILE, read_stats
from eps_dagster.errors import InputError, NoResults
from eps_dagster.inputs.members import MODELS
from eps_dagster.reporting.side_by_side import UNTESTED, side_by_side, side_by_side_report
from eps_dagster.store import Manifest, Store
from eps_dagster.store.ancestry import with_ancestors


class Results(NamedTuple):
    reference: str
    kind: Kind
    summary: Manifest
    manifests: list[Manifest]


def compare_studies(references: Sequence[str], *, may_be_stale: bool) -> None:
    """Two of a kind with a comparison get its paired differences. Any others get their main
    estimates, side by side."""
    workspace = Workspace.current()
    given = [_results(workspace, name) for each in references for name in _meant(workspace, each)]
    first, *others = given
    if not others:
        raise InputError("Name two studies or more, or one that has `models`.")
    if other := next((each for each in others if each.summary.asset != first.summary.asset), None):
        raise InputError(f"{first.reference} and {other.reference} are different kinds of study.")
    present = dict.fromkeys(each.summary.study for each in given if "@" not in each.reference)
    stale = [each for name in present if (each := check(workspace, name)).why]
    if stale and not may_be_stale:
        reasons = "\n".join(str(each.message) for each in stale)
        raise InputError(f"{reasons}\nTo compare the results as they are, add --stale.")

    if first.kind.comparison and len(others) == 1:
        report, warnings = _paired(workspace.store, first, others[0])
        if not report.rows:
            both = f"{first.reference} and {others[0].reference}"
            raise InputError(f"{both} have no {report.header[0]} and slot in common.")
        say(f"A is {first.reference}, and B is {others[0].reference}.")
    else:
        report, warnings = _side_by_side(workspace.store, given)
    for each in stale:
        say(str(each.message))
    say()
    print_table(report.header, report.rows)
    for line in ("", *report.notes):
        say(line)
    for warning in warnings:
        warn(warning)


def _paired(store: Store, a: Results, b: Results) -> tuple[Report, Sequence[str]]:
    files, compare = registry().comparisons[a.summary.asset]
    one, other = (
        Job(store, "", [(m, files[m.asset]) for m in each.manifests if m.asset in files])
        for each in (a, b)
    )
    return compare(one, other, a.summary.recipe.settings["settings"]["stats"])


def _side_by_side(store: Store, given: Sequence[Results]) -> tuple[Report, Sequence[str]]:
    first, *others = given
    found = {each.reference: _headlines(store, each) for each in given}
    table = side_by_side_report(side_by_side(found, "study"), "study")
    note = "Nothing checks that they have the same data and settings."
    if first.kind.comparison:
        note = (
            f"For paired differences, name two: eps compare {first.reference} {others[0].reference}"
        )
    warnings = [
        f"With {first.reference} as A and {other.reference} as B: {warning}"
        for other in (others if first.kind.comparison else ())
        for warning in _paired(store, first, other)[1]
    ]
    return Report(table.header, table.rows, [UNTESTED.format("studies"), note]), warnings


def _headlines(store: Store, results: Results) -> list[Headline]:
    kind, summary = results.kind, results.summary
    if not kind.headlines:
        raise InputError(
            f"{results.reference} is of the kind `{kind.name}`, which gives no `headlines` to set "
            "side by side. `eps sql` has its tables, with every study's rows."
        )
    if store.is_dropped(summary.files[STATS_FILE]):
        raise InputError(f"`eps prune` has removed the {STATS_FILE} of {results.reference}.")
    return list(kind.headlines(read_stats(store.shard(summary))))


def _meant(workspace: Workspace, reference: str) -> Iterator[str]:
    """A study with `models` stands for its members, but for those that a gate halted."""
    store, (name, at, _) = workspace.store, reference.partition("@")
    study = None
    with suppress(InputError):  # results can outlive their file
        study = workspace.find(name)
    if study and at:
        study.require_one_model("compare STUDY@N")
    if not (study and study.members):
        yield reference
        return
    for member in study.members.values():
        if halts := BuildStatus(member, store).halts():
            warn(f"{member.name} is left out. {halts[0]}")
        else:
            yield member.name


def _results(workspace: Workspace, reference: str) -> Results:
    """`tone` is a study's present results, and `tone@1` the first that it ever had."""
    store = workspace.store
    name, at, version = reference.partition("@")
    name = name if name in store.studies() else workspace.find(name).name
    current = store.all_current(name)
    summaries = {f"{k.name}/{k.summary}": k for k in registry().kinds.values() if k.name != MODELS}
    if not (summary := next((m for m in current if m.recipe.step in summaries), None)):
        raise NoResults(name)
    if at:
        versions = dict(enumerate(store.history(name, summary.asset), 1))
        if not (version.isdecimal() and int(version) in versions):
            raise InputError(f"{name} has the versions {name}@1 to {name}@{len(versions)}.")
        summary = store.manifest(versions[int(version)])
        current = with_ancestors(store, summary)
    return Results(reference, summaries[summary.recipe.step], summary, current)
