from collections import Counter, defaultdict
from collections.abc import Sequence

from eps_dagster.cli.findings import show_findings
from eps_dagster.cli.terminal import print_table, say, warn
from eps_dagster.core import BuildStatus, Node, Study
from eps_dagster.core.freshness import check, find_study
from eps_dagster.core.workspace import ListedWorkspace, Workspace, is_preset
from eps_dagster.errors import InputError, first_line
from eps_dagster.inference.judges import Judges
from eps_dagster.inference.model_host import ModelHost
from eps_dagster.store import CheckResult, Manifest


def show_status(reference: str | None) -> None:
    workspace = ListedWorkspace.current()
    if reference:
        study = find_study(workspace, reference)
        for member in study.members.values():
            say(_status_line(workspace, member.name, member))
        _show_study(workspace, study)
        return
    own = [name for name, path in workspace.known().items() if not is_preset(path)]
    if not (names := list(dict.fromkeys([*own, *workspace.store.studies()]))):
        say("There are no studies here yet. Start with: eps init")
    for name in names:
        say(_status_line(workspace, name))


def _status_line(workspace: Workspace, name: str, study: Study | None = None) -> str:
    """A study without results is only read, since its model may have to be looked up."""
    if name in workspace.known() and not workspace.store.has_partitions(name):
        try:
            study = study or workspace.find(name)
        except InputError as error:
            return f"{name} cannot be read: {first_line(error)}"
        return f"{name} has not been run."
    freshness = check(workspace, name, study)
    for line in freshness.kept:
        warn(line)
    if not (builds := freshness.builds):
        return " ".join(str(freshness.message).splitlines())
    if halt := next(iter(builds.halts()), None):
        return f"{name} is halted by the gate {halt.verdict.gate}, on {halt.node}."
    if freshness.why:
        return f"{name} is out of date: {freshness.why}."
    verdicts = (verdict for node in builds.nodes() for verdict in builds.manifest(node).verdicts)
    warned = ", ".join(sorted({verdict.gate for verdict in verdicts if not verdict.passed}))
    return f"{name} is up to date." + (warned and f" These gates warn: {warned}.")


def failed_gates(manifests: Sequence[Manifest]) -> list[str]:
    """Return a line for each gate that failed on an asset, with the first partition's finding."""
    failures: dict[tuple[str, str], list[tuple[str, CheckResult]]] = defaultdict(list)
    for manifest in manifests:
        for verdict in (verdict for verdict in manifest.verdicts if not verdict.passed):
            failures[manifest.asset, verdict.gate].append((manifest.partition, verdict))
    lines = []
    for (asset, gate), found in failures.items():
        partition, first = max(found, key=lambda each: each[1].halts)
        others = f" (and on {len(found) - 1} more)" if len(found) > 1 else ""
        outcome = "halts" if first.halts else "warns"
        lines.append(f"{gate} {outcome} on {asset}/{partition}{others}: {first.message}")
    return lines


def _show_study(workspace: Workspace, study: Study) -> None:
    if not workspace.store.all_current(study.name):
        say(f"{study.name} has not been run. Start with: eps plan {study.name}")
        return
    freshness = check(workspace, study.name, study)
    say(freshness.message or f"{study.name} is up to date.")
    for line in freshness.kept:
        warn(line)
    if not (builds := freshness.builds):
        return
    rows = [_asset_row(builds, builds.nodes(asset)) for asset in study.steps]
    print_table(["asset", "done", "others", "gates"], rows)
    done = [node for node in builds.nodes() if builds.status(node).state == "done"]
    for line in failed_gates([builds.manifest(node) for node in done]):
        say(line)
    if study.relaxed_gates:
        say(f"Relaxed gates: {', '.join(study.relaxed_gates)}")
    if study.paid_judges:
        judges = Judges(workspace.store.judge_folder, study.account, builds.pins, ModelHost())
        budget, pending = study.paid_judges[0].budget_usd, len(judges.pending_batches())
        say(f"Judge: ${judges.spent_usd():,.2f} of ${budget:,.2f} spent; {pending} batches pending")
    show_findings(freshness, workspace.store)


def _asset_row(builds: BuildStatus, nodes: Sequence[Node]) -> list[str]:
    done = [builds.manifest(node) for node in nodes if builds.status(node).state == "done"]
    others = Counter(filter(None, (builds.status(node).reason for node in nodes)))
    others["empty"] = sum(manifest.empty_reason is not None for manifest in done)
    gates = Counter(
        "passed" if verdict.passed else "HALTED" if verdict.halts else "warned"
        for manifest in done
        for verdict in manifest.verdicts
    )
    return [
        nodes[0].asset,
        f"{len(done)}/{len(nodes)}",
        "; ".join(f"{count} {reason}" for reason, count in others.items() if count),
        ", ".join(f"{count} {outcome}" for outcome, count in gates.items()),
    ]
