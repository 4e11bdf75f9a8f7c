import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import typer

from eps_dagster.cli.terminal import print_table, say, shown_path
from eps_dagster.core import BuildStatus, Workspace
from eps_dagster.core.freshness import check
from eps_dagster.core.registry import registry
from eps_dagster.core.summary import STATS_FILE
from eps_dagster.dashboard.formatting import size
from eps_dagster.errors import EpsError
from eps_dagster.inference.rollouts import LABEL_PREFIX
from eps_dagster.names import PILOT_SUFFIX
from eps_dagster.store import Damaged, Manifest, Store
from eps_dagster.store.locks import exclusive_store
from eps_dagster.store.pruning import Leftovers, find_leftovers, remove


def prune(*, is_confirmed: bool, with_unfinished: bool, lists_files: bool) -> None:
    workspace = Workspace.current()
    store = workspace.store
    if not store.root.is_dir():
        say("There is nothing to remove.")
        return

    def find() -> tuple[Leftovers, list[str]]:
        names = () if with_unfinished else store.studies()
        spared = [name for name in names if _has_costly_work_left(workspace, name)]
        compared = {
            asset: {asset: (STATS_FILE,), **each.files}
            for asset, each in registry().comparisons.items()
        }
        return find_leftovers(store, compared, spared), spared

    with exclusive_store(store):
        leftovers, spared = find()
        if spared:
            say(f"Unfinished, and left alone without --unfinished: {', '.join(spared)}.")
        if not leftovers.groups:
            say("There is nothing to remove.")
            return
        total = _total(leftovers)
        _list(store, leftovers, lists_files=lists_files)
        if is_confirmed:
            _remove(store, leftovers)
            return
    # The question holds no lock, so a run may have needed or left files by the time of the answer.
    if not (sys.stdin.isatty() and typer.confirm(f"Remove {total}?")):
        say(f"Nothing was removed. To remove {total}, run it again with --yes.")
        return
    with exclusive_store(store):
        agreed, (leftovers, _) = set(leftovers.paths), find()
        if not agreed.issuperset(leftovers.paths):
            raise EpsError("Nothing was removed: the store has changed. Run `eps prune` again.")
        _remove(store, leftovers)


def _remove(store: Store, leftovers: Leftovers) -> None:
    total = _total(leftovers)
    remove(store, leftovers)
    say(f"Removed {total}.")


def _total(leftovers: Leftovers) -> str:
    return f"{len(leftovers.paths):,} files, {_size(leftovers.paths)}"


def _has_costly_work_left(workspace: Workspace, name: str) -> bool:
    """Its next run may take rows from superseded shards, or resume from a work folder."""
    store = workspace.store
    try:
        study = workspace.find(name)
        if study.members:  # they may take over what it made while the file had one `model`
            return any(_has_costly_work_left(workspace, e.name) for e in study.members.values())
        builds = BuildStatus(study, store)
        costly = (n for n, step in study.steps.items() if step.spends or step.loads_model)
        return any(builds.has_work(node) for asset in costly for node in builds.nodes(asset))
    except EpsError:  # a file that is being edited, or else no file at all
        known, whole = workspace.known(), name.removesuffix(PILOT_SUFFIX)
        if whole in known or (account := store.account_of(name)) not in known:
            return whole in known
        return not check(workspace, account).study  # a broken file may not list its members


def _list(store: Store, leftovers: Leftovers, *, lists_files: bool) -> None:
    unassigned = set(leftovers.groups.get("objects", ()))
    by_asset: dict[str, list[Path]] = defaultdict(list)
    for manifest in leftovers.superseded:
        for path in unassigned & {store.root / stored.path for stored in manifest.files.values()}:
            by_asset[f"superseded in {manifest.study}/{manifest.asset}"].append(path)
            unassigned.remove(path)
    groups = {**dict(sorted(by_asset.items())), **leftovers.groups}
    if groups.pop("objects", None) and unassigned:
        groups["objects of no manifest"] = sorted(unassigned)
    if lists_files:
        for what, paths in groups.items():
            for path in paths:
                say(f"{shown_path(path)}  {what}")
        say()
    rows = ([what, f"{len(paths):,}", _size(paths)] for what, paths in groups.items())
    print_table(["no current result descends from", "files", "size"], rows)
    say()
    reusable = {entry.name for entry in leftovers.groups.get("index entries", ())}
    if lost := _rollouts(store, (m for m in leftovers.superseded if m.id in reusable)):
        lost -= _rollouts(store, leftovers.kept)
    if lost:
        say(
            f"{len(lost):,} rollouts are nowhere else. Going back to them would generate them anew."
        )


def _rollouts(store: Store, manifests: Iterable[Manifest]) -> set[tuple[str, str]]:
    """Return the label and the key of each rollout that a run could reuse."""
    found: set[tuple[str, str]] = set()
    for manifest in manifests:
        for label in (each for each in manifest.labels if each.startswith(LABEL_PREFIX)):
            with suppress(Damaged):
                keys = store.shard(manifest).table("rollouts", ["reuse_key"])[0].to_pylist()
                found.update((label, key) for key in keys)
    return found


def _size(paths: Iterable[Path]) -> str:
    return size(sum(path.lstat().st_size for path in paths))
