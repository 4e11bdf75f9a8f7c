"""Put a publication in a workspace as a study: whole, or not at all."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from eps_dagster.core import BuildStatus, Study
from eps_dagster.core.exports import sync_exports
from eps_dagster.core.study import UNTRUSTED
from eps_dagster.core.workspace import Workspace, load_study
from eps_dagster.errors import InputError
from eps_dagster.publishing.contents import MANIFESTS, SOURCES, Contents, read_manifests
from eps_dagster.publishing.relinking import Stored, relinked
from eps_dagster.publishing.sources import renamed
from eps_dagster.store import Manifest, Store, StoredFile, file_sha256, is_present


def unpack(
    folder: Path, contents: Contents, workspace: Workspace, name: str, *, is_trusted: bool = False
) -> Study:
    """Its files go to `studies/NAME/`. The caller has made sure that the name is free."""
    store, studies = workspace.store, workspace.studies_folder
    manifests = _manifests(folder, contents, name)
    current = [manifests[key] for key in contents.current]
    for each in (studies, store.work_folder(""), store.study_folder("")):
        each.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".import-", dir=studies) as scratch,
        tempfile.TemporaryDirectory(prefix="import-", dir=store.work_folder("")) as work,
    ):
        study = _study(folder, contents, Path(scratch, name), name)
        if not is_trusted and any(judge.needs_trust for judge in study.judges):
            study.file.path.with_name(UNTRUSTED).touch()
        _take_objects(folder, contents, current, store, Path(work))
        files = (stored for manifest in manifests.values() for stored in manifest.files.values())
        for stored in (each for each in files if not is_present(store.root, each)):
            store.mark_dropped(stored)
        # The pointers appear all at once, so that an import that is cut short leaves the name free.
        staged, is_current = Store(Path(work)), {manifest.id for manifest in current}
        for manifest in manifests.values():
            store.record(manifest, manifest.labels if manifest.id in is_current else ())
        for manifest in current:
            staged.point_to(manifest)
            if manifest.asset == study.summary_asset:
                staged.add_to_history(manifest)
        pins = {key: pin.model_dump() for key, pin in contents.models.items()}
        own = {key: pin | {"source": key.rpartition("@")[0]} for key, pin in pins.items()}
        staged.write_note(name, "models", own)
        staged.write_note(name, "data", contents.data)
        Path(scratch, name).rename(studies / name)
        staged.study_folder(name).rename(store.study_folder(name))

    study = load_study(studies / name / contents.study_file)
    workspace.remember(study)
    study.declare(store)
    sync_exports(BuildStatus(study, store))
    return study


def _manifests(folder: Path, contents: Contents, name: str) -> dict[str, Manifest]:
    path = _checked(folder / MANIFESTS, contents.files.get(MANIFESTS))
    given = {manifest.id: manifest for manifest in read_manifests(path)}
    parents = (parent.manifest for manifest in given.values() for parent in manifest.parents)
    if missing := {*contents.current, *parents} - given.keys():
        raise InputError(f"{path} lacks the manifest {min(missing)}.")
    owners = (given[key].study for key in contents.current)
    if others := [owner for owner in owners if owner != contents.study]:
        raise InputError(f"{path}: a result of {contents.study} is said to be {others[0]}'s.")

    def change(stored: Stored) -> Stored:
        for holder in (stored, stored["origin"], *stored["parents"]):
            if holder.get("study") == contents.study:
                holder["study"] = name
        return stored

    return relinked(given.values(), change)


def _study(folder: Path, contents: Contents, target: Path, name: str) -> Study:
    for path, sha256 in contents.files.items():
        if path.startswith(SOURCES):
            copy = target / path.removeprefix(SOURCES)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_checked(folder / path, sha256), copy)
    study = load_study(file := target / contents.study_file)
    if study.name != name:
        file.write_text(renamed(file.read_text(encoding="utf-8-sig"), name), encoding="utf-8")
        study = load_study(file)
    if study.name != name:
        raise InputError(f"The study file cannot be renamed. Import it as {study.name}.")
    for named in map(Path.resolve, study.all_files()):
        if not named.is_relative_to(target.resolve()):
            raise InputError(f"The study file names {named}, which is not published with it.")
    return study


def _take_objects(
    folder: Path, contents: Contents, current: Iterable[Manifest], store: Store, work: Path
) -> None:
    """Copy by way of `work`, so that the store gains none unless all are right."""
    dropped = set(contents.dropped)
    files = (stored for manifest in current for stored in manifest.files.values())
    copies: dict[Path, StoredFile] = {}
    for stored in (each for each in files if each.sha256 not in dropped):
        source, copy = folder / stored.path, work / Path(stored.path).name
        if not (source.is_file() and source.stat().st_size == stored.size):
            raise _not_as_published(source)
        if copy not in copies:
            copies[shutil.copyfile(source, copy)] = stored
            if file_sha256(copy) != stored.sha256:
                raise _not_as_published(source)
    for copy, stored in copies.items():
        store.put(stored.path, copy)


def _checked(path: Path, sha256: str | None) -> Path:
    if not path.is_file() or file_sha256(path) != sha256:
        raise _not_as_published(path)
    return path


def _not_as_published(path: Path) -> InputError:
    return InputError(f"{path} is missing, or is not the file that was published. Fetch it again.")
