import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import typer

from eps_dagster.assets.orchestration.driver import Driver, Goal, select_nodes
from eps_dagster.assets.orchestration.members import run_members, unfinished
from eps_dagster.cli.display import Display
from eps_dagster.cli.findings import show_findings
from eps_dagster.cli.plan import projection_line
from eps_dagster.cli.status import failed_gates
from eps_dagster.cli.terminal import INTERRUPTED, print_table, say, shown_path, warn
from eps_dagster.core import BuildStatus, Node, Study, Workspace, all_nodes
from eps_dagster.core.freshness import check, find_study
from eps_dagster.errors import Halted, InputError
from eps_dagster.execution.projection import project, summed
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.cancelling import INTERRUPTS
from eps_dagster.resources.cluster import celery_launcher
from eps_dagster.resources.history_faults import KEPT
from eps_dagster.resources.instance import open_instance
from eps_dagster.store import Store


def run_study(
    reference: str,
    asset: str | None,
    partitions: Sequence[str],
    *,
    force: bool,
    pilot: bool,
    gpu_only: bool,
    cluster: bool = False,
) -> Study:
    workspace = Workspace.current()
    study, store = find_study(workspace, reference, is_pilot=pilot), workspace.store
    if asset is None and partitions:
        raise InputError("--partition needs --asset, to say whose partition it is.")
    if gpu_only and asset:
        raise InputError("--gpu-only and --asset each choose what to run. Give one of them.")
    members = list(study.members.values())
    is_for_members = bool(members) and (gpu_only or asset not in (None, study.summary_asset))
    chosen = members if is_for_members else [study]

    def goal_of(each: Study, *, is_forced: bool) -> Goal:
        targets = _gpu_nodes(each) if gpu_only else None
        if asset and each in chosen:
            targets = select_nodes(each, asset, partitions)
        is_forced = is_forced and (each in chosen or not asset)
        forced = (all_nodes(each) if targets is None else targets) if is_forced else ()
        return Goal(targets, forced, wait=not gpu_only)

    goal_of(chosen[0], is_forced=False)  # which refuses a wrong name before anything is written
    for warning in study.warnings():
        warn(warning)
    workspace.remember(study)

    if cluster:
        celery_launcher()
    resources, launches = Resources.on(store, cluster=cluster), []

    def drive(each: Study, is_first: bool = True) -> bool:
        if members:
            print(f"{each.name}:", file=sys.stderr)
        with Display(each.steps) as display:
            launches.append(display)
            goal = goal_of(each, is_forced=force and is_first)
            return Driver(each, resources, instance, display).run(goal)

    try:
        with open_instance(store) as instance:
            halts = run_members(study, store, drive, is_whole=not is_for_members)
            has_results = not (is_for_members or (halts and unfinished(study, store)))
            if has_results:
                drive(study)
    except Halted as halt:
        show_findings(check(workspace, study.name, study), store)
        raise _with_advice({study.name: halt}) from halt
    except INTERRUPTS:
        warn(f"Stopped. {KEPT}")
        raise typer.Exit(INTERRUPTED) from None
    if halts and not has_results:
        if not is_for_members:
            warn(f"The table across models waits for {', '.join(unfinished(study, store))}.")
        raise _with_advice(halts)
    if not (halts or any(display.launched for display in launches)):
        print("Everything was up to date.", file=sys.stderr)

    if gpu_only:
        pending = len(resources.judges(study).pending_batches())
        if late := ", ".join(sorted({a for each in chosen for a in _left_for_model(each, store)})):
            warn(f"{late} waits for the judge, and will need the model once more.")
        batches = "1 judge batch is" if pending == 1 else f"{pending} judge batches are"
        but = f" but for {late}" if late else ""
        say(f"The model's work for {study.name} is done{but}; {batches} pending.")
        say(f"Finish here, or wherever you copy the study and {shown_path(store.root)}/, with:")
        say(f"  eps run {study.name}")
    elif asset:
        for each in chosen:
            for line in failed_gates(store.all_current(each.name, asset)):
                say(line)
            say(
                f"{each.name}/{asset} is up to date. For what follows from it: eps run {study.name}"
            )
    else:
        _show_results(study, workspace)
        if study.is_pilot:
            finished = [each for each in members if each.name not in halts] if members else [study]
            _show_projection(finished, workspace, is_partial=bool(halts))
    if halts:
        raise _with_advice(halts)
    return study


def _with_advice(halts: Mapping[str, Halted]) -> Halted:
    return Halted(
        "\n".join(f"{halt}\nTo see the gates: eps status {n}" for n, halt in halts.items())
    )


def _left_for_model(study: Study, store: Store) -> set[str]:
    builds = BuildStatus(study, store, study.pins(store))
    left = {node.asset for node in builds.nodes() if builds.status(node).state != "done"}
    return {asset for asset in left if study.steps[asset].uses_device}


def _show_projection(pilots: Sequence[Study], workspace: Workspace, *, is_partial: bool) -> None:
    store, projected = workspace.store, []
    for pilot in pilots:
        whole = workspace.open(pilot.file.path, pilot.settings.name)
        projected.append(project(whole, pilot, store, pilot.pins(store)))
    if projected:
        say(projection_line(summed(projected)) + " That leaves out those halted." * is_partial)


def _gpu_nodes(study: Study) -> list[Node]:
    """Select the model's work, and the judge's where it only has to submit batches."""
    uses_batches = any(judge.transport != "sync" for judge in study.paid_judges)
    steps = study.steps.values()
    assets = {
        step.name for step in steps if step.uses_device or (uses_batches and step.judged_asset)
    }
    return [node for node in all_nodes(study) if node.asset in assets]


def _show_results(study: Study, workspace: Workspace) -> None:
    report = study.report(store := workspace.store)
    say()
    print_table(report.header, report.rows)
    say()
    for line in report.notes:
        say(line)
    show_findings(check(workspace, study.name, study), store)
    eps, folder = _own_command(), shown_path(store.results_folder(study.name))
    say()
    say(f"Figures:                    {folder}/figures/")
    say(f"Statistics:                 {folder}/stats.json")
    say(f"Tables:                     {eps} sql 'show tables'")
    say(f"Dagster UI and dashboards:  {eps} ui")


def _own_command() -> str:
    """Return `eps` as the user would type it, also from outside its virtual environment."""
    script, on_path = Path(sys.argv[0]).absolute(), shutil.which("eps")
    is_on_path = on_path and Path(on_path).resolve() == script.resolve()
    is_ours = script.stem == "eps" and script.is_file()  # and not a script that calls `run_study`
    return shlex.quote(shown_path(script)) if is_ours and not is_on_path else "eps"
