"""Send a publication to the Hub. What is there already, by its hash, is not sent again."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile

from eps_dagster.errors import EpsError, InputError
from eps_dagster.inputs.hub import Address, dataset_file, list_folder
from eps_dagster.publishing.contents import CONTENTS, RESULTS, SOURCES, Files, read_contents
from eps_dagster.publishing.packing import sha256_of
from eps_dagster.store.objects import OBJECT_PATH

# An interrupted upload loses one commit at most.
COMMIT_FILES, COMMIT_BYTES = 100, 5 * 10**9
_FOLDERS = ("objects/", SOURCES, RESULTS)


@dataclass(frozen=True)
class Uploaded:
    commit: str
    is_private: bool
    sent: int


class Upload:
    """The objects go first, and the rest in one last commit, so a reader sees a whole study."""

    def __init__(self, address: Address, study: str, files: Files) -> None:
        self._address, self._study, self._files, self._api = address, study, files, HfApi()

    def run(self, *, is_public: bool, report: Callable[[int, int], None]) -> Uploaded:
        repository = self._address.repository
        self._api.create_repo(repository, repo_type="dataset", private=not is_public, exist_ok=True)
        # Without `expand`, the reply lists every file of the data set.
        about = self._api.dataset_info(repository, expand=["private", "sha"])
        if not (about.private or is_public):
            raise InputError(f"{repository} exists and is public. To publish there, add --public.")
        assert about.sha
        commit, remote = about.sha, self._remote(about.sha)
        stale = self._replaced(commit, remote) - self._files.keys()
        due = self._differing(remote)
        objects = [name for name in due if OBJECT_PATH.fullmatch(name)]
        sent = 0
        for batch in self._batches(objects):
            commit = self._commit(batch, (), f"Add files of {self._study}")
            report(sent := sent + len(batch), len(due))
        if objects:
            self._require_arrived(commit, objects)
        if (rest := [name for name in due if not OBJECT_PATH.fullmatch(name)]) or stale:
            commit = self._commit(rest, sorted(stale), f"Publish {self._study}")
        self._require_arrived(commit, list(self._files))
        return Uploaded(commit, bool(about.private), len(due))

    def _remote(self, commit: str) -> dict[str, RepoFile]:
        """List only where a publication has files. Much else may lie beside it."""
        here, start = self._address.at(commit), self._address.within("")
        top = list_folder(here)
        own = (each.path for each in top if f"{each.path.removeprefix(start)}/" in _FOLDERS)
        below = (list_folder(replace(here, prefix=path), recursive=True) for path in own)
        files = (each for each in chain(top, *below) if isinstance(each, RepoFile))
        return {file.path.removeprefix(start): file for file in files}

    def _replaced(self, commit: str, remote: dict[str, RepoFile]) -> set[str]:
        """Return the files of this study's last publication. Nobody else's are overwritten."""
        own = {name for name in remote if OBJECT_PATH.fullmatch(name)}
        choose = f"Name another data set, or a folder in this one: {self._address.repository}/NAME"
        if CONTENTS in remote and (path := dataset_file(self._address.at(commit), CONTENTS)):
            if (earlier := read_contents(path)).study != self._study:
                raise InputError(f"{self._address} holds the study {earlier.study}. {choose}")
            own |= {CONTENTS, *earlier.files} & remote.keys()
        if foreign := remote.keys() & self._files.keys() - own:
            raise InputError(f"{self._address} has a {min(foreign)} of its own. {choose}")
        return own

    def _differing(self, remote: dict[str, RepoFile]) -> list[str]:
        return [name for name in self._files if not self._is_uploaded(name, remote.get(name))]

    def _is_uploaded(self, name: str, remote: RepoFile | None) -> bool:
        """The Hub knows a large file by its SHA-256, and a small one by git's hash."""
        if remote is None:
            return False
        content, named = self._files[name], OBJECT_PATH.fullmatch(name)
        if remote.lfs:
            return remote.lfs.sha256 == (named["sha256"] if named else sha256_of(content))
        data = content.read_bytes() if isinstance(content, Path) else content
        return remote.blob_id == hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()

    def _require_arrived(self, commit: str, names: Sequence[str]) -> None:
        if wrong := sorted(set(self._differing(self._remote(commit))).intersection(names)):
            raise EpsError(
                f"The Hub's hash is not ours for {len(wrong):,} of the files, such as {wrong[0]}. "
                "Publish again, to send just those."
            )

    def _batches(self, objects: Sequence[str]) -> Iterator[list[str]]:
        batch, size = list[str](), 0
        for name in objects:
            content = self._files[name]
            batch.append(name)
            size += content.stat().st_size if isinstance(content, Path) else len(content)
            if len(batch) == COMMIT_FILES or size >= COMMIT_BYTES or name == objects[-1]:
                yield batch
                batch, size = [], 0

    def _commit(self, added: Sequence[str], removed: Sequence[str], message: str) -> str:
        within = self._address.within
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(within(name), self._files[name]) for name in added),
            *(CommitOperationDelete(within(name)) for name in removed),
        ]
        return self._api.create_commit(
            self._address.repository, operations, commit_message=message, repo_type="dataset"
        ).oid
