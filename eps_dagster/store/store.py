"""The workspace's store.

objects/<hash>                       Parquet, safetensors and figures; immutable
manifests/<id>.json                  immutable, so that superseded lineage still resolves
index/<label>/<id>                   finds manifests across studies, for reuse
studies/<study>/<asset>/<key>.json   the pointer to a partition's current manifest
studies/<study>/<note>.json          what a study holds on to, such as its model's revision
dropped/<hash>                       marks an object that was deleted on purpose
work/<key>/                          a long build's own files, from which it resumes
judge/                               the judges' cache, batches and ledger
hashes/                              of the files in model folders, so that each is read once
speeds/<model>.json                  what `eps check-model` measured
results/<study>/                     copies of figures and stats.json under readable names
"""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.store.manifest import Manifest, StoredFile
from eps_dagster.store.objects import Payload, is_present, put_object, write_atomically
from eps_dagster.store.shard import Shard

FORMAT_VERSION = 1


class Store:
    """Opening one writes nothing. Any number of processes may read and commit at once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._manifests: dict[str, Manifest] = {}
        marker = _read_json(root / "format.json")
        if marker and marker["version"] > FORMAT_VERSION:
            raise InputError(
                f"{root} was written in store format {marker['version']}, and this eps-dagster "
                f"reads up to format {FORMAT_VERSION}. Upgrade eps-dagster."
            )

    def put(self, name: str, payload: Payload) -> StoredFile:
        stored = put_object(self.root, name, payload)
        self.recall(stored)
        return stored

    def commit(self, manifest: Manifest, labels: Iterable[str] = ()) -> None:
        """Make a manifest current. The pointer moves last, so a crash leaves the old state."""
        if not (self.root / "format.json").exists():
            _write_json(self.root / "format.json", {"version": FORMAT_VERSION})
        _write_json(self.manifest_path(manifest.id), manifest.as_stored())
        for label in labels:
            write_atomically(self.root / "index" / label / manifest.id, b"")
        pointer = self._pointer(manifest.study, manifest.asset, manifest.partition)
        _write_json(pointer, {"manifest": manifest.id})

    def manifest_path(self, manifest_id: str) -> Path:
        return self.root / "manifests" / manifest_id[:2] / f"{manifest_id}.json"

    def manifest(self, manifest_id: str) -> Manifest:
        if manifest_id not in self._manifests:
            data = self.manifest_path(manifest_id).read_bytes()
            self._manifests[manifest_id] = Manifest.model_validate_json(data)
        return self._manifests[manifest_id]

    def current(self, study: str, asset: str, partition: str) -> Manifest | None:
        return self._follow(self._pointer(study, asset, partition))

    def add_to_history(self, manifest: Manifest) -> None:
        name = f"history-{manifest.asset}"
        earlier = self.read_note(manifest.study, name) or []
        self.write_note(manifest.study, name, [*earlier, manifest.id])

    def history(self, study: str, asset: str) -> list[Manifest]:
        """Every version of a study's summary, the first one first."""
        return list(map(self.manifest, self.read_note(study, f"history-{asset}") or []))

    def all_current(self, study: str, asset: str = "*") -> list[Manifest]:
        pointers = sorted((self.root / "studies" / study).glob(f"{asset}/*.json"))
        return [manifest for pointer in pointers if (manifest := self._follow(pointer))]

    def labelled(self, label: str) -> list[Manifest]:
        """The intact manifests of any study that were committed under a label, newest first."""
        found = (self.manifest(path.name) for path in (self.root / "index" / label).glob("[!.]*"))
        intact = filter(self.is_intact, found)
        return sorted(intact, key=lambda manifest: manifest.origin.created_at, reverse=True)

    def is_intact(self, manifest: Manifest) -> bool:
        files = manifest.files.values()
        return all(is_present(self.root, stored) or self.is_dropped(stored) for stored in files)

    def drop(self, stored: StoredFile) -> None:
        """Delete an object, but leave its partition finished."""
        write_atomically(self.root / "dropped" / stored.sha256, b"")
        (self.root / stored.path).unlink(missing_ok=True)

    def is_dropped(self, stored: StoredFile) -> bool:
        return (
            not is_present(self.root, stored) and (self.root / "dropped" / stored.sha256).exists()
        )

    def recall(self, stored: StoredFile) -> None:
        """Make a dropped object a missing one, which the next run rebuilds."""
        (self.root / "dropped" / stored.sha256).unlink(missing_ok=True)

    def work_folder(self, key: str) -> Path:
        return self.root / "work" / key

    def shard(self, manifest: Manifest) -> Shard:
        return Shard(self.root, manifest.files)

    def studies(self) -> list[str]:
        return sorted(path.name for path in (self.root / "studies").glob("*/"))

    def retain_exports(self, study: str, paths: Collection[str]) -> None:
        """Remove the copies that the study no longer makes, but no file of a user's."""
        before, folder = set(self.read_note(study, "exports") or ()), self.results_folder(study)
        if before != set(paths):
            for file in list(folder.rglob("*")):
                if file.relative_to(folder).as_posix() in before.difference(paths):
                    file.unlink(missing_ok=True)
            self.write_note(study, "exports", sorted(paths))

    def retain(self, study: str, declared: Mapping[str, Collection[str]]) -> None:
        """Drop the pointers of partitions that a study no longer has. Their objects stay."""
        keep = {self._pointer(study, asset, key) for asset in declared for key in declared[asset]}
        for pointer in set((self.root / "studies" / study).glob("*/*.json")) - keep:
            pointer.unlink(missing_ok=True)

    def read_note(self, study: str, name: str) -> Any:
        return _read_json(self.root / "studies" / study / f"{name}.json")

    def write_note(self, study: str, name: str, value: Any) -> None:
        if self.read_note(study, name) != value:
            _write_json(self.root / "studies" / study / f"{name}.json", value)

    def read_speed(self, model_identity: str) -> Any:
        return _read_json(self.root / "speeds" / f"{model_identity}.json")

    def write_speed(self, model_identity: str, measured: Any) -> None:
        _write_json(self.root / "speeds" / f"{model_identity}.json", measured)

    @property
    def judge_folder(self) -> Path:
        return self.root / "judge"

    @property
    def hashes_folder(self) -> Path:
        return self.root / "hashes"

    def results_folder(self, study: str) -> Path:
        return self.root / "results" / study

    def _pointer(self, study: str, asset: str, partition: str) -> Path:
        # The hash keeps long keys, and keys that differ in case, apart on every file system.
        name = f"{partition[:48]}.{digest(partition)[:8]}.json"
        return self.root / "studies" / study / asset / name

    def _follow(self, pointer: Path) -> Manifest | None:
        target = _read_json(pointer)
        return self.manifest(target["manifest"]) if target else None


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def _write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1, allow_nan=False).encode())
