"""Keep `results/<study>/` in line with what is up to date.

figures/, stats.json   current results only
out-of-date/           those that are not, until a run or an undone edit makes them current
OUT-OF-DATE.txt        says why, for as long as `eps plan` has anything left to do
"""

from collections.abc import Collection, Mapping

from eps_dagster.core.build_status import BuildStatus
from eps_dagster.store import Store, StoredFile
from eps_dagster.store.copies import Copies
from eps_dagster.store.locks import exclusive_lock

ASIDE, NOTICE = "out-of-date/", "OUT-OF-DATE.txt"
Exported = dict[str, StoredFile | None]  # by path; None where the partition holds no such file


def is_result(path: str) -> bool:
    """Other exports, such as weights or a rating sheet, may be inputs that a study file names. They
    are not moved, and the notice lists them."""
    return path.startswith(("figures/", "stats."))


def sync_exports(builds: BuildStatus) -> list[str]:
    """Restore current copies, and set aside the others. Returns a line for each file that was left
    alone because the user has changed it.

    Give it an unused status where another process may be building: it is then read under the lock.
    """
    study, store = builds.study, builds.store
    with exclusive_lock(store, f"exports-{study.name}"):
        exported: Exported = {}
        current: set[str] = set()
        for node in builds.nodes():
            if paths := study.steps[node.asset].exports(node.partition):
                manifest = store.current(study.name, *node)
                files = manifest.files if manifest else {}
                exported |= {path: files.get(name) for name, path in paths.items()}
                current.update(() if builds.why_out_of_date(node) else paths.values())
        return _sync(store, study.name, exported, current, builds.why_study_out_of_date())


def set_aside_exports(store: Store, study: str, why: str) -> list[str]:
    """Set aside all the exports of a study whose file is broken or gone."""
    with exclusive_lock(store, f"exports-{study}"):
        return _sync(store, study, {}, (), why)


def _sync(
    store: Store, study: str, exported: Exported, current: Collection[str], why: str | None
) -> list[str]:
    copies = Copies(store, study, exported)
    try:
        placed = {}
        for path, stored in exported.items():
            if not stored or store.is_dropped(stored):
                continue
            if path in current:
                placed[path] = copies.write(path, stored)
            elif not copies.has(path) and not copies.has(ASIDE + path):
                copies.write(ASIDE + path if is_result(path) else path, stored)
        for path in set(copies.unchanged()) - {*placed.values(), NOTICE}:
            if not why or path.removeprefix(ASIDE) in current:
                copies.remove(path)
            elif is_result(path):
                copies.move(path, ASIDE + path)
        left = sorted(
            {*copies.unchanged(), *copies.changed()} - {*placed, *placed.values(), NOTICE}
        )
        if why and (placed or left):
            copies.write(NOTICE, _notice(study, why, left))
        elif NOTICE in copies.unchanged():
            copies.remove(NOTICE)
        return [_kept(copies, path, placed) for path in copies.changed()]
    finally:
        copies.save()


def _notice(study: str, why: str, paths: Collection[str]) -> bytes:
    lines = [f"{study} is out of date: {why}.", f"For what is left to do: eps plan {study}"]
    if paths:
        lines += ["", "These files are not current results:", *(f"  {path}" for path in paths)]
    return "".join(f"{line}\n" for line in lines).encode()


def _kept(copies: Copies, path: str, placed: Mapping[str, str]) -> str:
    kept = f"{copies.folder / path} was changed by hand, and is kept."
    if path not in placed:
        return f"{kept} It is out of date."
    if placed[path] != path:
        return f"{kept} It is out of date: the current version is {placed[path]}."
    return f"{kept} To get the stored version back, move it away and run the study."
