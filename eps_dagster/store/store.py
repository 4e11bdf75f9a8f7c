"""A workspace's store has this layout.

objects/<hash>                       Parquet, safetensors and figures; immutable
manifests/<id>.json                  immutable, so that superseded lineage still resolves
index/<label>/<id>                   finds manifests across studies, for reuse
studies/<study>/<asset>/<key>.json   the pointer to a partition's current manifest
studies/<study>/<note>.json          what a study holds on to, such as its model's revision
dropped/<hash>                       marks an object that was deleted on purpose
damaged/                             altered files that `eps verify` has set aside
work/<key>/                          a long build's own files, from which it resumes
judge/                               the judges' cache, batches and ledger
hashes/                              of the files in model folders, so that each is read once
speeds/<model>.json                  what `eps check-model` measured
results/<study>/                     copies of figures and stats.json under readable names
"""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.names import MEMBER_SEPARATOR, PILOT_SUFFIX
from eps_dagster.store.manifest import Manifest, Parent, StoredFile
from eps_dagster.store.notes import FORMAT, POINTER, SPEED, note_shape, read_json, write_json
from eps_dagster.store.objects import (
    OBJECT_PATH,
    Damaged,
    Payload,
    is_present,
    put_object,
    write_atomically,
)
from eps_dagster.store.shard import Shard

FORMAT_VERSION = 1
REMEMBERED = 4096  # partitions


def refuse_newer_format(marker: Path) -> None:
    if (found := read_json(marker, FORMAT)) and found["version"] > FORMAT_VERSION:
        raise InputError(
            f"{marker.parent} was written in store format {found['version']}, and this eps-dagster "
            f"reads up to format {FORMAT_VERSION}. Upgrade eps-dagster."
        )


# A run opens the store anew for each asset, and each time asks after every partition.
_parsed = lru_cache(REMEMBERED)(Manifest.model_validate_json)


@lru_cache(REMEMBERED)
def _pointer_path(root: Path, study: str, asset: str, partition: str) -> Path:
    # The hash keeps long keys, and keys that differ in case, apart on every file system.
    return root / "studies" / study / asset / f"{partition[:48]}.{digest(partition)[:8]}.json"


class Store:
    """Opening one writes nothing. Any number of processes may read and commit at once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._manifests: dict[str, Manifest] = {}
        self._whole: set[str] = set()
        refuse_newer_format(root / "format.json")

    def put(self, name: str, payload: Payload) -> StoredFile:
        stored = put_object(self.root, name, payload)
        self.unmark_dropped(stored)
        return stored

    def commit(self, manifest: Manifest, labels: Iterable[str] = ()) -> None:
        """Make a manifest current. The pointer moves last, so a crash leaves the old state."""
        self.record(manifest, labels)
        self.point_to(manifest)

    def record(self, manifest: Manifest, labels: Iterable[str] = ()) -> None:
        if not read_json(self.root / "format.json", FORMAT):
            write_json(self.root / "format.json", {"version": FORMAT_VERSION})
        write_json(self.manifest_path(manifest.id), manifest.as_stored())
        for label in labels:
            write_atomically(self.root / "index" / label / manifest.id, b"")

    def point_to(self, manifest: Manifest) -> None:
        pointer = self.pointer_path(manifest.study, manifest.asset, manifest.partition)
        write_json(pointer, {"manifest": manifest.id})

    def manifest_path(self, manifest_id: str) -> Path:
        return self.root / "manifests" / manifest_id[:2] / f"{manifest_id}.json"

    def find(self, manifest_id: str) -> Manifest | None:
        """Return None for a manifest that is missing, or no longer matches its id."""
        if manifest_id not in self._manifests:
            try:
                found = _parsed(self.manifest_path(manifest_id).read_bytes())
            except (FileNotFoundError, ValueError):
                return None
            if found.id != manifest_id:
                return None
            self._manifests[manifest_id] = found
        return self._manifests[manifest_id]

    def manifest(self, manifest_id: str) -> Manifest:
        if found := self.find(manifest_id):
            return found
        raise Damaged(self.manifest_path(manifest_id))

    def current(self, study: str, asset: str, partition: str) -> Manifest | None:
        return self.follow(self.pointer_path(study, asset, partition))

    def add_to_history(self, manifest: Manifest) -> None:
        versions = [*self.history(manifest.study, manifest.asset), manifest.id]
        self.write_note(manifest.study, f"history-{manifest.asset}", versions)

    def history(self, study: str, asset: str) -> list[str]:
        """Return the manifest id of every version of a study's summary, oldest first."""
        return self.read_note(study, f"history-{asset}") or []

    def earlier_summaries(self, study: str) -> list[Manifest]:
        """Return the manifests of `history` that can still be read, for a study of any kind."""
        notes = sorted(self.study_folder(study).glob("history-*.json"))
        keys = (key for note in notes for key in self.read_note(study, note.stem) or ())
        return list(filter(None, map(self.find, keys)))

    def all_current(self, study: str, asset: str = "*") -> list[Manifest]:
        pointers = sorted(self.study_folder(study).glob(f"{asset}/*.json"))
        return [manifest for pointer in pointers if (manifest := self.follow(pointer))]

    def all_manifests(self) -> list[Manifest]:
        """Return every readable manifest, superseded ones too."""
        return list(filter(None, (self.find(path.stem) for path in self.manifest_files())))

    def manifest_files(self) -> list[Path]:
        return sorted(self.root.glob("manifests/??/[!.]*.json"))

    def object_files(self) -> list[Path]:
        found = sorted(self.root.glob("objects/*/*"))
        return [p for p in found if OBJECT_PATH.fullmatch(p.relative_to(self.root).as_posix())]

    def labelled(self, label: str) -> list[Manifest]:
        """Return any study's intact manifests that were committed under a label, newest first."""
        found = (self.find(path.name) for path in (self.root / "index" / label).glob("[!.]*"))
        intact = filter(self.is_intact, filter(None, found))
        return sorted(intact, key=lambda manifest: manifest.origin.created_at, reverse=True)

    def is_intact(self, manifest: Manifest) -> bool:
        files = manifest.files.values()
        return all(is_present(self.root, stored) or self.is_dropped(stored) for stored in files)

    def has_lineage(self, manifest: Manifest) -> bool:
        """Return whether all that it descends from is whole. Damage to what another study now holds
        does not count, since only a run of that study can mend it."""
        return all(map(self._is_whole, manifest.parents))

    def _is_whole(self, parent: Parent) -> bool:
        if parent.manifest in self._whole:
            return True
        found = self.find(parent.manifest)
        if found and self.is_intact(found) and self.has_lineage(found):
            self._whole.add(found.id)
            return True
        peers = parent.study and self.current(parent.study, parent.asset, parent.partition)
        return bool(peers and peers.id == parent.manifest)

    def drop(self, stored: StoredFile) -> None:
        """Delete an object, but leave its partition finished."""
        self.mark_dropped(stored)
        (self.root / stored.path).unlink(missing_ok=True)

    def mark_dropped(self, stored: StoredFile) -> None:
        write_atomically(self.root / "dropped" / stored.sha256, b"")

    def is_dropped(self, stored: StoredFile) -> bool:
        return (
            not is_present(self.root, stored) and (self.root / "dropped" / stored.sha256).exists()
        )

    def without_dropped(self, files: Iterable[StoredFile]) -> list[StoredFile]:
        """Read the marks once, and look only for the files that have one."""
        marked = {path.name for path in self.root.glob("dropped/*")}
        return [each for each in files if each.sha256 not in marked or is_present(self.root, each)]

    def unmark_dropped(self, stored: StoredFile) -> None:
        """Make a dropped object a missing one, which the next run rebuilds."""
        (self.root / "dropped" / stored.sha256).unlink(missing_ok=True)

    def work_folder(self, key: str) -> Path:
        return self.root / "work" / key

    def shard(self, manifest: Manifest) -> Shard:
        return Shard(self.root, manifest.files)

    def studies(self) -> list[str]:
        return sorted(path.name for path in (self.root / "studies").glob("*/"))

    def account_of(self, study: str) -> str:
        """Name the study whose pins and budget this one uses: that of its file, for a pilot or for
        one of several `models`, and otherwise its own."""
        whole = study.removesuffix(PILOT_SUFFIX)
        return self.read_note(whole, "account") or whole

    def sharing(self, account: str) -> list[str]:
        """Name the account's own study and all that have run as its `models`, but no pilot."""
        folders = (self.root / "studies").glob(f"{account}{MEMBER_SEPARATOR}*/")
        members = (f.name for f in folders if self.read_note(f.name, "account") == account)
        return [account, *sorted(members)]

    def how_to_remove(self, study: str) -> str:
        """Return the advice for results whose study file is gone."""
        is_member = self.account_of(study) != study.removesuffix(PILOT_SUFFIX)
        return (
            f"Put the {'entry' if is_member else 'file'} back, or to remove the results, delete "
            f"{self.study_folder(study)} and {self.results_folder(study)}, and then run "
            "`eps prune`."
        )

    def retain(self, study: str, declared: Mapping[str, Collection[str]]) -> None:
        """Drop the pointers of partitions that a study no longer has. Their objects stay."""
        self.write_note(study, "partitions", {asset: [*keys] for asset, keys in declared.items()})
        keep = {
            self.pointer_path(study, asset, key) for asset in declared for key in declared[asset]
        }
        for pointer in set(self.study_folder(study).glob("*/*.json")) - keep:
            pointer.unlink(missing_ok=True)

    def read_note(self, study: str, name: str) -> Any:
        return read_json(self.study_folder(study) / f"{name}.json", note_shape(name))

    def write_note(self, study: str, name: str, value: Any) -> None:
        if self.read_note(study, name) != value:
            write_json(self.study_folder(study) / f"{name}.json", value)

    def read_speed(self, engine_identity: str) -> Any:
        return read_json(self.root / "speeds" / f"{engine_identity}.json", SPEED)

    def write_speed(self, engine_identity: str, measured: Any) -> None:
        write_json(self.root / "speeds" / f"{engine_identity}.json", measured)

    @property
    def judge_folder(self) -> Path:
        return self.root / "judge"

    @property
    def hashes_folder(self) -> Path:
        return self.root / "hashes"

    def results_folder(self, study: str) -> Path:
        return self.root / "results" / study

    def study_folder(self, study: str) -> Path:
        return self.root / "studies" / study

    def has_partitions(self, study: str) -> bool:
        return any(self.study_folder(study).glob("*/*"))

    def pointer_path(self, study: str, asset: str, partition: str) -> Path:
        return _pointer_path(self.root, study, asset, partition)

    def follow(self, pointer: Path) -> Manifest | None:
        """Return None if the pointer or its manifest is damaged, so the partition is rebuilt."""
        target = read_json(pointer, POINTER)
        found = target and self.find(target["manifest"])
        is_its_own = (
            found and self.pointer_path(found.study, found.asset, found.partition) == pointer
        )
        return found if is_its_own else None
