"""Manage the copies in a study's results folder, and tell which of them a user has changed."""

import hashlib
import os
from pathlib import Path, PurePosixPath

from eps_dagster.store.manifest import StoredFile
from eps_dagster.store.objects import OBJECT_PATH, file_sha256, is_present, write_atomically
from eps_dagster.store.store import Store

MAX_COPIED_BYTES = 16_000_000  # a larger file, such as weights, is a link to its object


class Copies:
    """A note holds the hash that each copy was written with. A file with any other content is the
    user's, and nothing here overwrites, moves or deletes it. Paths are relative to the folder."""

    def __init__(self, store: Store, study: str, exported: dict[str, StoredFile | None]) -> None:
        """`exported` has, for each path that the study exports to, what its pointer holds."""
        self._store, self._study, self.folder = store, study, store.results_folder(study)
        noted = store.read_note(study, "copies")
        listed = (store.read_note(study, "exports") or ()) if noted is None else noted
        paths = filter(_is_inside, {*exported, *listed})
        self._found = {path: found for path in paths if (found := self._hash(path))}
        self._written: dict[str, str] = {}
        for path, found in self._found.items():
            stored = exported.get(path)
            if stored and stored.sha256 == found:
                self._written[path] = found
            elif noted is not None:
                self._written[path] = noted.get(path, "")
            elif self._was_stored(found):
                self._written[path] = found
            else:  # without hashes, a listed copy was that of the current manifest
                self._written[path] = stored.sha256 if stored and path in listed else ""

    def has(self, path: str) -> bool:
        return path in self._found

    def unchanged(self) -> list[str]:
        return sorted(path for path, found in self._found.items() if found == self._written[path])

    def changed(self) -> list[str]:
        return sorted(self._found.keys() - self.unchanged())

    def write(self, path: str, content: StoredFile | bytes) -> str:
        """Return where the content is. That is beside a file that the user has changed, unless this
        very content is what they changed."""
        sha256 = _sha256(content) if isinstance(content, bytes) else content.sha256
        while self._is_users(path) and self._written.get(path) != sha256:
            path = _beside(path)
        if self._written.get(path) == sha256:
            return path
        if isinstance(content, bytes):
            write_atomically(self.folder / path, content)
        elif not is_present(self._store.root, content):
            return path
        elif content.size > MAX_COPIED_BYTES:
            self._link(path, self._store.root / content.path)
        else:
            data = (self._store.root / content.path).read_bytes()
            write_atomically(self.folder / path, data)
            sha256 = _sha256(data)  # a damaged object's copy is no user's file
        self._found[path] = self._written[path] = sha256
        return path

    def move(self, path: str, to: str) -> None:
        while self._is_users(to):
            to = _beside(to)
        source, target = self.folder / path, self.folder / to
        if source.is_symlink():
            self._link(to, source.resolve())
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        self._found[to] = self._written[to] = self._found[path]
        self.remove(path)

    def remove(self, path: str) -> None:
        (self.folder / path).unlink(missing_ok=True)
        del self._found[path], self._written[path]
        for parent in PurePosixPath(path).parents[:-1]:
            if (self.folder / parent).is_symlink() or any((self.folder / parent).iterdir()):
                break
            (self.folder / parent).rmdir()

    def save(self) -> None:
        if self.folder.exists():
            self._store.write_note(self._study, "copies", self._written)

    def _is_users(self, path: str) -> bool:
        if path in self._found:
            return self._found[path] != self._written[path]
        return os.path.lexists(self.folder / path)

    def _hash(self, path: str) -> str | None:
        """Return None where there is nothing. A folder, or a user's link, matches no hash."""
        file = self.folder / path
        if file.is_symlink():
            named = OBJECT_PATH.fullmatch("/".join(file.readlink().parts[-3:]))
            return named["sha256"] if named else "link"
        return file_sha256(file) if file.is_file() else "folder" if file.exists() else None

    def _was_stored(self, sha256: str) -> bool:
        current = self._store.all_current(self._study)
        return any(self._store.root.glob(f"objects/{sha256[:2]}/{sha256}*")) or any(
            stored.sha256 == sha256 for manifest in current for stored in manifest.files.values()
        )

    def _link(self, path: str, source: Path) -> None:
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        target.symlink_to(os.path.relpath(source.resolve(), target.parent.resolve()))


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _beside(path: str) -> str:
    name = PurePosixPath(path)
    return str(name.with_name(f"{name.stem}.new{name.suffix}"))


def _is_inside(path: str) -> bool:
    """A store may come from someone else, and no note may have another file moved."""
    return not {"", ".", ".."}.intersection(path.split("/"))
