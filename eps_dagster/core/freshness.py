"""Say whether a study's stored results are out of date, and why. Every reader asks here, and the
answer comes from the build status behind `eps plan`."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from eps_dagster.core.build_status import BuildStatus, Node
from eps_dagster.core.exports import set_aside_exports, sync_exports
from eps_dagster.core.study import Study
from eps_dagster.core.workspace import Workspace, load_study
from eps_dagster.errors import InputError
from eps_dagster.names import PILOT_SUFFIX
from eps_dagster.store import Manifest

SETTLED_NS = 2_000_000_000  # the coarsest tick of a file system's clock
MAX_CACHED_NS = 60_000_000_000  # for what no file's stamp shows, such as a network that is back


@dataclass(frozen=True)
class Freshness:
    name: str
    why: str | None  # None if it is up to date. It names no path, so that it can be sent on.
    advice: str
    problem: str | None = None  # the error that kept its build status from being known
    study: Study | None = None
    builds: BuildStatus | None = None
    kept: Sequence[str] = ()  # a line for each file in its results folder that the user changed

    @classmethod
    def of_builds(cls, builds: BuildStatus, kept: Sequence[str] = ()) -> "Freshness":
        study, why = builds.study, builds.why_study_out_of_date()
        advice = f"To bring it up to date: eps run {study.name}"
        if builds.error:
            return cls(study.name, why, advice, str(builds.error), study)
        return cls(study.name, why, advice, None, study, builds, kept)

    @property
    def reason(self) -> str | None:
        return f"{self.why}. {self.problem}" if self.problem else self.why and f"{self.why}."

    @property
    def message(self) -> str | None:
        return self.reason and f"{self.name} is out of date: {self.reason} {self.advice}"

    @cached_property
    def partitions(self) -> dict[str, list[str]]:
        """Map each asset to its partitions, in the order of building."""
        steps = self.study.steps if self.study else {}
        return {asset: list(step.partitions()) for asset, step in steps.items()}

    def of(self, manifest: Manifest) -> str | None:
        """Say why the manifest's partition is out of date. Another study's gives None."""
        if manifest.study != self.name:
            return None
        if not self.builds:
            return self.why
        if manifest.partition not in self.partitions.get(manifest.asset, ()):
            return "the study file does not ask for it"
        return self.builds.why_out_of_date(Node(manifest.asset, manifest.partition))


def check(workspace: Workspace, name: str, study: Study | None = None) -> Freshness:
    """Check a study, and bring its results folder in line unless the store is read-only. This needs
    no weights, and no network for a model and data that the study has been run with."""
    store, kept = workspace.store, []
    is_stored = store.study_folder(name).is_dir()
    why, problem = "its study file is gone", None
    if (account := store.read_note(name.removesuffix(PILOT_SUFFIX), "account")) is not None:
        why = f"it is no longer among the `models` of {account}"
    try:
        study = study or _study_called(workspace, name)
    except InputError as error:
        why, problem = "its study file, or a file that it names, cannot be used", str(error)
    if study is None:
        with suppress(OSError):
            kept = set_aside_exports(store, name, why) if is_stored else []
        advice = "Put that right." if problem else store.how_to_remove(name)
        return Freshness(name, why, advice, problem, kept=kept)
    builds = BuildStatus(study, store)
    with suppress(OSError):
        kept = sync_exports(builds) if is_stored else []
    return Freshness.of_builds(builds, kept)


def find_study(workspace: Workspace, reference: str, *, is_pilot: bool = False) -> Study:
    """Find a study. If its file is broken or gone, mark its results out of date as well."""
    try:
        return workspace.find(reference, is_pilot=is_pilot)
    except InputError as error:
        path = (workspace.root / reference).resolve()
        for name in workspace.store.studies():
            source = _last_run_from(workspace, name)
            is_meant = reference == name or (source and source.resolve() == path)
            if is_meant and not (freshness := check(workspace, name)).study:
                raise InputError(freshness.message) from error
        raise


def _study_called(workspace: Workspace, name: str) -> Study | None:
    """Return None if no file has that name. A broken file's is known only from its last run."""
    if path := workspace.known().get(whole := name.removesuffix(PILOT_SUFFIX)):
        study = workspace.open(path, whole, is_pilot=name != whole)
        return study if study.steps and study.name == name else None
    if (path := _last_run_from(workspace, name)) and path.is_file():
        load_study(path)
    return None


def _last_run_from(workspace: Workspace, name: str) -> Path | None:
    store, whole = workspace.store, name.removesuffix(PILOT_SUFFIX)
    note = store.read_note(whole, "source") or store.read_note(store.account_of(name), "source")
    return workspace.root / note["path"] if note else None


class _Checked(NamedTuple):
    freshness: Freshness
    at_ns: int
    sources: list[Path]  # that the study was read from
    stored: list[Path]  # that the build status looked at


class FreshnessCache:
    """Reading a large bank takes longer than a page may, so it is done again only when one of the
    study's files has changed, and the build status only when the store has too."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._checked: dict[str, _Checked] = {}

    def of(self, name: str) -> Freshness:
        with self._lock:
            now, last, study = time.time_ns(), self._checked.get(name), None
            is_recent = last and now - last.at_ns < MAX_CACHED_NS
            if last and is_recent and _are_unchanged(last.sources, last.at_ns):
                if _are_unchanged(last.stored, last.at_ns):
                    return last.freshness
                study = last.freshness.study
            found = check(self._workspace, name, study)
            if found.problem:
                self._checked.pop(name, None)
            else:
                sources = last.sources if last and study else self._sources(found)
                stored = _looked_at(found.builds) if found.builds else []
                self._checked[name] = _Checked(found, now, sources, stored)
            return found

    def _sources(self, freshness: Freshness) -> list[Path]:
        """List the study's files and the other study files, any of which may take its name. For a
        study that is gone, list the folder in which it may come back."""
        folder = self._workspace.studies_folder
        others = [*filter(Path.exists, [folder]), *folder.glob("*")]
        if freshness.study:
            return [*freshness.study.all_files(), *others]
        last = _last_run_from(self._workspace, freshness.name) or folder
        return [next(filter(Path.exists, last.parents)), *others]


def _looked_at(builds: BuildStatus) -> list[Path]:
    """A folder's time moves when a file in it is replaced or deleted. Pointers are those of all
    studies, since one may read another."""
    store, study = builds.store, builds.study
    patterns = ("studies", "studies/*", "studies/*/*/", "objects/*", "manifests/*", "dropped")
    manifests = filter(None, (builds.status(node).manifest for node in builds.nodes()))
    files = {file.path for manifest in manifests for file in manifest.files.values()}
    models = (store.read_note(study.account, "models") or {}).values()
    folders = [Path(model["source"]) for model in models if not model["commit"]]
    return [
        *(path for pattern in patterns for path in store.root.glob(pattern)),
        *filter(Path.exists, (*(store.root / path for path in files), *folders)),
        *(path for folder in folders for path in folder.glob("*")),
    ]


def _are_unchanged(paths: Iterable[Path], since_ns: int) -> bool:
    """Go by the inode's time, which a copy cannot preserve. A change within the clock's last tick
    proves nothing either way."""
    try:
        return all(path.stat().st_ctime_ns < since_ns - SETTLED_NS for path in paths)
    except OSError:
        return False
