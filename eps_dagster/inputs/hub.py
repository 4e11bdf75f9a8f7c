"""Name and download data sets on the Hugging Face Hub."""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import basename, join
from typing import Any

from eps_dagster.errors import EpsError, InputError, first_line
from eps_dagster.hashing import digest

SCHEME = "hf://datasets/"
_ADDRESS = re.compile(rf"(?:{SCHEME})?(\w[\w.-]*/[\w.-]+)(?:@([^/]+))?(/.*)?")
_PLAIN_FOLDER = re.compile(r"(/[\w-][\w.-]*)*/?", re.ASCII)
_WILDCARD = re.compile(r"[*?[]")
DOWNLOADS_AT_ONCE = 8


@dataclass(frozen=True)
class Address:
    """An address is written `[hf://datasets/]OWNER/DATASET[@REVISION][/PREFIX]`."""

    repository: str
    revision: str | None
    prefix: str

    @classmethod
    def parse(cls, text: str, *, any_path: bool = False) -> "Address | None":
        """Return None for what is no address. The prefix must be a folder with plain names, unless
        `any_path` keeps it as typed, with its wildcards and slashes."""
        if not (found := _ADDRESS.fullmatch(text)):
            return None
        repository, revision, path = found[1], found[2], found[3] or ""
        if any_path:
            return cls(repository, revision, path[1:])
        is_plain = repository.isascii() and _PLAIN_FOLDER.fullmatch(path)
        return cls(repository, revision, path.strip("/")) if is_plain else None

    def at(self, revision: str) -> "Address":
        return replace(self, revision=revision)

    def within(self, name: str) -> str:
        return f"{self.prefix}/{name}" if self.prefix else name

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        path = f"/{self.prefix}" if self.prefix else ""
        return f"{SCHEME}{self.repository}{revision}{path}"


def dataset_commit(repository: str, revision: str | None) -> str:
    """A full commit hash needs no network."""
    if revision and re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    # Asking for one file records the commit in the cache, even if there is no such file.
    if readme := dataset_file(Address(repository, revision, ""), "README.md"):
        return readme.parent.name
    with _fetching(repository):
        if not (ref := _cache_folder(repository) / "refs" / (revision or "main")).is_file():
            raise ConnectionError("The Hub is out of reach, and the data set is not in the cache.")
        return ref.read_text().strip()


def download_dataset(repository: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Fetch the files that match the glob patterns, listing only the folders that those lead to:
    `snapshot_download` lists the whole data set, which may hold a million files.

    The folder, named for its commit, may hold other files of the data set too.
    """
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import disable_progress_bars, tqdm

    commit = dataset_commit(repository, revision)
    folder, tree = _cache_folder(repository) / "snapshots" / commit, _Tree(repository, commit)

    def fetch(path: str) -> None:
        hf_hub_download(repository, path, repo_type="dataset", revision=commit)

    with _fetching(repository):
        try:
            paths = {path for pattern in patterns for path in tree.matches(pattern)}
        except Exception:
            # A cache that something else has filled serves too, when the Hub is out of reach.
            if tree.kept.exists() or not any(any(folder.glob(each)) for each in patterns):
                raise
            return _cached_snapshot(repository, commit, patterns)
        if due := sorted(path for path in paths if not (folder / path).is_file()):
            bar = tqdm(desc=f"Fetching {repository}", total=len(due), unit="file", disable=None)
            with bar, disable_progress_bars(), ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
                for _ in pool.map(fetch, due):
                    bar.update()
    return folder


def list_folder(address: Address, *, recursive: bool = False) -> list[Any]:
    """Return the `RepoFile`s and `RepoFolder`s in a folder, and none if it does not exist."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return list(
            HfApi().list_repo_tree(
                address.repository,
                address.prefix or None,
                repo_type="dataset",
                revision=address.revision,
                recursive=recursive,
            )
        )
    except EntryNotFoundError:
        return []


class _Tree:
    """A commit's folders are listed once and kept. So files that were fetched need no network, and
    a download that was cut short is never taken for the whole."""

    def __init__(self, repository: str, commit: str) -> None:
        self._repository, self._commit = repository, commit
        self.kept = _cache_folder(repository) / "eps-listings" / commit

    def matches(self, pattern: str, folder: str = "") -> Iterator[str]:
        """Yield the paths of the files that match. After `**`, only their names are compared."""
        part, is_folder, rest = pattern.partition("/")
        if part == "**":
            for path in self._listed(folder, recursive=True)["files"]:
                if fnmatchcase(basename(path), basename(rest)):
                    yield path
        elif is_folder and not _WILDCARD.search(part):
            yield from self.matches(rest, folder if part in ("", ".") else join(folder, part))
        else:
            listed = self._listed(folder)["folders" if is_folder else "files"]
            for path in (path for path in listed if fnmatchcase(basename(path), part)):
                yield from self.matches(rest, path) if is_folder else [path]

    def _listed(self, folder: str, *, recursive: bool = False) -> dict[str, list[str]]:
        from huggingface_hub import RepoFile

        note = self.kept / f"{digest(folder, recursive)}.json"
        with suppress(OSError, ValueError):
            return json.loads(note.read_bytes())
        listed: dict[str, list[str]] = {"files": [], "folders": []}
        address = Address(self._repository, self._commit, folder)
        for entry in list_folder(address, recursive=recursive):
            listed["files" if isinstance(entry, RepoFile) else "folders"].append(entry.path)
        with suppress(OSError):  # a cache may be read-only
            self.kept.mkdir(parents=True, exist_ok=True)
            note.write_text(json.dumps(listed))
        return listed


def _cache_folder(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser() / f"datasets--{repository.replace('/', '--')}"


def _cached_snapshot(repository: str, commit: str, patterns: Sequence[str]) -> Path:
    """The library refuses a snapshot that it knows to be incomplete."""
    from huggingface_hub import snapshot_download

    options: Any = {"allow_patterns": list(patterns), "local_files_only": True}
    return Path(snapshot_download(repository, repo_type="dataset", revision=commit, **options))


def dataset_file(address: Address, name: str) -> Path | None:
    """Return None if there is no such file, or the Hub is out of reach and it is not cached."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    repository, path = address.repository, address.within(name)
    with _fetching(repository):
        try:
            return Path(
                hf_hub_download(repository, path, repo_type="dataset", revision=address.revision)
            )
        except EntryNotFoundError:
            return None


@contextmanager
def reaching_the_hub(advice: str, failure: type[EpsError]) -> Iterator[None]:
    try:
        yield
    except EpsError:
        raise
    except Exception as error:  # the library passes on the errors of whichever client it uses
        raise failure(f"{advice} ({first_line(error)})") from error


def _fetching(repository: str) -> AbstractContextManager[None]:
    return reaching_the_hub(
        f"The data set {repository} could not be fetched from the Hugging Face Hub. Check the "
        "name and the connection; a private one needs `hf auth login`.",
        InputError,
    )
