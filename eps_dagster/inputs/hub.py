"""Name and download data sets on the Hugging Face Hub."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from eps_dagster.errors import EpsError, InputError

SCHEME = "hf://datasets/"
_ADDRESS = re.compile(rf"(?:{SCHEME})?(\w[\w.-]*/[\w.-]+)(?:@([^/]+))?(/.*)?")
_PLAIN_FOLDER = re.compile(r"(/[\w-][\w.-]*)*/?", re.ASCII)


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
    return download_dataset(repository, revision, ["README.md"]).name


def download_dataset(repository: str, revision: str | None, patterns: Iterable[str]) -> Path:
    """The folder, named for its commit, may hold other files of the data set too."""
    from huggingface_hub import snapshot_download

    with _fetching(repository):
        folder = snapshot_download(
            repository, repo_type="dataset", revision=revision, allow_patterns=list(patterns)
        )
    return Path(folder)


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
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise failure(f"{advice} ({cause})") from error


def _fetching(repository: str) -> AbstractContextManager[None]:
    return reaching_the_hub(
        f"The data set {repository} could not be fetched from the Hugging Face Hub. Check the "
        "name and the connection; a private one needs `hf auth login`.",
        InputError,
    )
