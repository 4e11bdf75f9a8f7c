from eps_dagster.cli.terminal import print_table, say, warn
from eps_dagster.core import Job, Workspace
from eps_dagster.core.freshness import check
from eps_dagster.core.registry import registry
from eps_dagster.errors import InputError, NoResults
from eps_dagster.store import Manifest, Store
from eps_dagster.store.ancestry import with_ancestors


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
    compare = registry().comparisons[summary.asset].report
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


def _results(workspace: Workspace, reference: str) -> tuple[Manifest, Job]:
    """`tone` is a study's present results, and `tone@1` the first that it ever had."""
    store = workspace.store
    name, at, version = reference.partition("@")
    name = name if name in store.studies() else workspace.find(name).name
    summary = next(
        (m for asset in registry().comparisons for m in store.all_current(name, asset)), None
    )
    if summary is None:
        _require_comparable(workspace, name)
        raise NoResults(name)
    if not at:
        return summary, _job_reading(store, summary, store.all_current(name))
    versions = dict(enumerate(store.history(name, summary.asset), 1))
    if not (version.isdecimal() and int(version) in versions):
        raise InputError(f"{name} has the versions {name}@1 to {name}@{len(versions)}.")
    summary = store.manifest(versions[int(version)])
    return summary, _job_reading(store, summary, with_ancestors(store, summary))


def _require_comparable(workspace: Workspace, name: str) -> None:
    stored = (m.recipe.step.partition("/")[0] for m in workspace.store.all_current(name))
    kind = next(stored, None) or workspace.find(name).kind
    kinds = registry().kinds
    if kind in kinds and not kinds[kind].comparison:
        comparable = ", ".join(name for name in kinds if kinds[name].comparison)
        raise InputError(
            f"{name} is of the kind `{kind}`, and `eps compare` takes these: {comparable}. "
            "`eps sql` has its tables, with every study's rows side by side."
        )


def _job_reading(store: Store, summary: Manifest, manifests: list[Manifest]) -> Job:
    files = registry().comparisons[summary.asset].files
    return Job(store, "", [(m, files[m.asset]) for m in manifests if m.asset in files])
