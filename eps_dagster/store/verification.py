"""Find the files that are missing or altered, by reading every byte of them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eps_dagster.store.ancestry import with_lineage
from eps_dagster.store.manifest import Manifest, Parent
from eps_dagster.store.notes import FORMAT, POINTER, Shape, note_shape, read_json
from eps_dagster.store.objects import OBJECT_PATH, file_sha256
from eps_dagster.store.store import Store

Problem = Literal["missing", "altered"]


@dataclass(frozen=True)
class Fault:
    path: str  # within the store
    problem: Problem
    study: str | None  # whose next run mends it; none if no current result needs it
    what: str


class Verification:
    """Verify some studies' current results and all that they descend from, or the whole store."""

    def __init__(self, store: Store, studies: Sequence[str] | None = None) -> None:
        self._store, self._faults = store, dict[str, dict[str | None, Fault]]()
        self._hashes: dict[str, str | None] = {}
        self._manifests = store.all_manifests()
        self._halves = {half for each in self._manifests for half in _halves(each.id)}
        for study in store.studies() if studies is None else studies:
            self._check_notes(study)
            self._check_pointers(study)
            self._check_results(study)
        self._check_json(store.root / "format.json", FORMAT, None, "the store's format")
        self._check_the_rest(studies)
        self.faults = [fault for by_study in self._faults.values() for fault in by_study.values()]
        self.objects_read = sum(map(bool, self._hashes.values()))

    def set_aside(self) -> None:
        """Move altered files away, since a run checks only a file's size and would use them."""
        for path in {fault.path for fault in self.faults if fault.problem == "altered"}:
            if (self._store.root / path).is_file():
                self._aside(path).parent.mkdir(parents=True, exist_ok=True)
                (self._store.root / path).replace(self._aside(path))

    def _aside(self, path: str) -> Path:
        return self._store.root / "damaged" / path

    def _add(self, path: Path, study: str | None, what: str) -> None:
        relative = path.relative_to(self._store.root).as_posix()
        is_altered = path.exists() or (study and self._aside(relative).exists())
        if study or relative not in self._faults:
            fault = Fault(relative, "altered" if is_altered else "missing", study, what)
            self._faults.setdefault(relative, {}).setdefault(study, fault)

    def _check_json(self, path: Path, shape: Shape, study: str | None, what: str) -> None:
        if path.exists() and read_json(path, shape) is None:
            self._add(path, study, what)

    def _check_notes(self, study: str) -> None:
        for note in sorted(self._store.study_folder(study).glob("*.json")):
            self._check_json(note, note_shape(note.stem), study, f"the note `{note.stem}`")

    def _check_pointers(self, study: str) -> None:
        """A declared partition that has a manifest has had a pointer too."""
        store = self._store
        declared = (store.read_note(study, "partitions") or {}).items()
        places = {
            store.pointer_path(study, a, key): (a, key) for a, keys in declared for key in keys
        }
        built = {(m.asset, m.partition) for m in self._manifests if m.study == study}
        expected = (pointer for pointer, place in places.items() if place in built)
        for pointer in sorted({*expected, *store.study_folder(study).glob("*/*.json")}):
            if store.follow(pointer):
                continue
            place = "/".join(places.get(pointer, (pointer.parent.name,)))
            target = read_json(pointer, POINTER)
            # A pointer with one digit changed still has half of the id of a manifest that is whole.
            if target and self._halves.isdisjoint(_halves(target["manifest"])):
                self._add(
                    store.manifest_path(target["manifest"]), study, f"the manifest of {place}"
                )
            else:
                self._add(pointer, study, f"the pointer of {place}")

    def _check_results(self, study: str) -> None:
        current = self._store.all_current(study)
        manifests, lost = with_lineage(self._store, current)
        for key, parent in lost.items():
            self._add(self._store.manifest_path(key), study, f"the manifest of {_place(parent)}")
        self._check_files(manifests.values(), study)

    def _check_the_rest(self, studies: Sequence[str] | None) -> None:
        """Nothing current needs these, but a later run might take rows from them."""
        store = self._store
        self._check_files([m for m in self._manifests if not studies or m.study in studies], None)
        if studies is None:
            for path in store.manifest_files():
                if not store.find(path.stem):
                    self._add(path, None, "a manifest")
            named = (path.relative_to(store.root).as_posix() for path in store.object_files())
            unread = [path for path in named if path not in self._hashes]
            self._hash(unread)
            for each in unread:
                if self._hashes[each] not in (None, Path(each).name.partition(".")[0]):
                    self._add(store.root / each, None, "an object")

    def _check_files(self, manifests: Iterable[Manifest], study: str | None) -> None:
        files = [
            (manifest, name, stored)
            for manifest in manifests
            for name, stored in manifest.files.items()
            # A store may come from someone else, and no manifest may have another file moved.
            if OBJECT_PATH.fullmatch(stored.path) and not self._store.is_dropped(stored)
        ]
        self._hash(stored.path for _, _, stored in files)
        for manifest, name, stored in files:
            if self._hashes[stored.path] != stored.sha256:
                self._add(self._store.root / stored.path, study, f"{name} of {_place(manifest)}")

    def _hash(self, paths: Iterable[str]) -> None:
        def read(path: str) -> str | None:
            file = self._store.root / path
            return file_sha256(file) if file.is_file() else None

        unread = list(set(paths).difference(self._hashes))
        with ThreadPoolExecutor() as pool:
            self._hashes.update(zip(unread, pool.map(read, unread), strict=True))


def _halves(key: str) -> tuple[str, str]:
    return key[:32], key[32:]


def _place(of: Manifest | Parent) -> str:
    return f"{of.asset}/{of.partition}"
