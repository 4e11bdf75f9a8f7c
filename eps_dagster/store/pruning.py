"""Find and remove what no current result descends from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from eps_dagster.errors import EpsError
from eps_dagster.store.ancestry import with_lineage
from eps_dagster.store.manifest import Manifest, StoredFile
from eps_dagster.store.store import Store

Files = Mapping[str, Collection[str]]  # by asset
_SWEPT = ("objects", "manifests", "index", "studies", "dropped", "results", "speeds")
_SCRATCH = f".{'[0-9a-f]' * 32}.tmp"  # ours alone, since a user may keep files in results/


@dataclass(frozen=True)
class Leftovers:
    """Leftovers are the files to delete, grouped by what they are."""

    superseded: Sequence[Manifest]  # that lose files, or go altogether
    kept: Sequence[Manifest]  # whole
    groups: Mapping[str, Sequence[Path]]
    dropped: Sequence[StoredFile]  # files of the manifests that stay for `STUDY@N`
    labels: Sequence[tuple[Manifest, str]]  # that pass to a kept manifest of the same files

    @property
    def paths(self) -> list[Path]:
        return [path for paths in self.groups.values() for path in paths]


def find_leftovers(
    store: Store, compared: Mapping[str, Files], spared: Collection[str] = ()
) -> Leftovers:
    """A study's earlier versions keep their manifests, and the files that `compared` lists under
    their summary's asset. The studies in `spared` keep all that they ever held."""
    everything = store.all_manifests()
    kept = _needed(store, [manifest for manifest in everything if manifest.study in spared])
    wanted = {stored.path for manifest in kept.values() for stored in manifest.files.values()}
    recorded = dict(kept)
    for summary in (each for study in store.studies() for each in store.earlier_summaries(study)):
        version, _ = with_lineage(store, [summary])
        recorded |= version
        names = compared.get(summary.asset, {summary.asset: summary.files})
        for manifest in version.values():
            read = (name for name in names.get(manifest.asset, ()) if name in manifest.files)
            wanted.update(manifest.files[name].path for name in read)

    def is_wanted(path: Path) -> bool:
        return path.relative_to(store.root).as_posix() in wanted

    recorded_files = [
        stored for manifest in recorded.values() for stored in manifest.files.values()
    ]
    hashes = {stored.sha256 for stored in recorded_files}
    entries = [path for path in store.root.glob("index/*/[!.]*") if path.name not in kept]
    groups = {
        # In this order, so that a prune that is cut short leaves nothing that names a lost file.
        "index entries": entries,
        "manifests": [path for path in store.manifest_files() if path.stem not in recorded],
        "objects": [path for path in store.object_files() if not is_wanted(path)],
        "marks of dropped files": [
            path for path in store.root.glob("dropped/[!.]*") if path.name not in hashes
        ],
        "scratch files": [p for name in _SWEPT for p in (store.root / name).rglob(_SCRATCH)],
        "files of abandoned builds": [] if spared else _files_under(store.root / "work"),
        "damaged files": _files_under(store.root / "damaged"),
    }
    return Leftovers(
        superseded=[manifest for manifest in everything if manifest.id not in kept],
        kept=list(kept.values()),
        groups={name: paths for name, paths in groups.items() if paths},
        dropped=[stored for stored in recorded_files if stored.path not in wanted],
        labels=_labels_to_move(store, entries, kept.values()),
    )


def remove(store: Store, leftovers: Leftovers) -> None:
    """The caller holds the store alone, and has since the leftovers were found."""
    for manifest, label in leftovers.labels:
        store.record(manifest, [label])
    for path in leftovers.groups.get("index entries", ()):
        path.unlink(missing_ok=True)
    for stored in leftovers.dropped:
        store.mark_dropped(stored)
    for path in leftovers.paths:
        path.unlink(missing_ok=True)
    for name in ("index", "work", "damaged"):
        for folder in sorted((store.root / name).rglob("*/"), reverse=True):
            if not folder.is_symlink() and not any(folder.iterdir()):
                folder.rmdir()


def _needed(store: Store, spared: Sequence[Manifest]) -> dict[str, Manifest]:
    pointers = sorted(store.root.glob("studies/*/*/*.json"))
    current = [store.follow(pointer) for pointer in pointers]
    needed, lost = with_lineage(store, filter(None, current))
    if lost or None in current:
        raise EpsError(
            "A pointer or a manifest is damaged, so what the current results need is not known. "
            "Run `eps verify`, and then the studies that it names."
        )
    return needed | with_lineage(store, spared)[0]


def _labels_to_move(
    store: Store, entries: Sequence[Path], kept: Iterable[Manifest]
) -> list[tuple[Manifest, str]]:
    """Only the manifest that computed some files is in the index, and not those that reuse them."""

    def computation(manifest: Manifest) -> tuple[str, str]:
        return manifest.recipe.fingerprint, manifest.origin.created_at

    holders = {computation(manifest): manifest for manifest in kept}
    found = ((store.find(entry.name), entry.parent.name) for entry in entries)
    moves = ((holders.get(computation(old)), label) for old, label in found if old)
    return [(holder, label) for holder, label in moves if holder and label in holder.labels]


def _files_under(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
