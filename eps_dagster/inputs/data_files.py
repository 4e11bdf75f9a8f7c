"""The data that a study file names: a file beside it, or files of a data set on the Hub."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from eps_dagster.errors import InputError
from eps_dagster.inputs.hub import dataset_commit, download_dataset
from eps_dagster.inputs.models import Pins
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.store.notes import Hash, read_json

HUB_FORM = "hf://datasets/OWNER/DATASET/PATH"
_ON_THE_HUB = re.compile(r"hf://datasets/(\w[\w.-]*/[\w.-]+)(?:@([^/]+))?/(.+)")
ORIGINAL_SUFFIX = ".original.json"
_ORIGINAL = TypeAdapter(dict[Hash, Hash])


def original_hash(path: Path, sha256: str) -> str:
    """A published table lacks the columns that no step read. For as long as it is not edited, a
    file beside it gives the hash of the whole table, which is what its results were made from."""
    originals = read_json(path.with_name(path.name + ORIGINAL_SUFFIX), _ORIGINAL) or {}
    return originals.get(sha256, sha256)


class DataFiles:
    """A path relative to the study file, or `hf://datasets/OWNER/DATASET[@REVISION]/PATH`, in
    which `*` may stand for several files. Making one needs no network."""

    def __init__(self, file: StudyFile, address: str, *keys: str | int) -> None:
        """`keys` lead to the address in the study file."""
        self.address, self._place = address, file.place(*keys)
        self._hub = _ON_THE_HUB.fullmatch(address)
        self.local = None if self._hub else file.path.parent / Path(address).expanduser()
        if self.local and not self.local.is_file():
            raise InputError(
                f"{self._place}: there is no file {self.local}. A data set on the Hub is written "
                f"{HUB_FORM}."
            )

    def identity(self, pins: Pins) -> str:
        """For a step's settings: a file's hash, or the address with a commit that is then held."""
        if self.local:
            return original_hash(self.local, pins.file_hash(self.local))
        assert self._hub
        return f"hf://datasets/{self._hub[1]}@{self._commit(pins)}/{self._hub[3]}"

    def paths(self, pins: Pins) -> Sequence[Path]:
        """After any download."""
        if self.local:
            return [self.local]
        assert self._hub
        folder = download_dataset(self._hub[1], self._commit(pins), [self._hub[3]])
        if found := sorted(path for path in folder.glob(self._hub[3]) if path.is_file()):
            return found
        raise InputError(f"{self._place}: {self._hub[1]} has no file {self._hub[3]}.")

    def _commit(self, pins: Pins) -> str:
        assert self._hub
        repository, revision = self._hub[1], self._hub[2]
        return pins.held(
            f"{repository}@{revision or ''}", lambda: dataset_commit(repository, revision)
        )
