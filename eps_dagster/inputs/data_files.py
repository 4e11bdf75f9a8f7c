"""Find the data that a study file names: a file beside it, or files of a data set on the Hub."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from eps_dagster.errors import InputError
from eps_dagster.inputs.hub import SCHEME, Address, dataset_commit, download_dataset
from eps_dagster.inputs.models import Pins
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.store.notes import Hash, read_json

HUB_FORM = "hf://datasets/OWNER/DATASET/PATH"
ORIGINAL_SUFFIX = ".original.json"
_ORIGINAL = TypeAdapter(dict[Hash, Hash])


def original_hash(path: Path, sha256: str) -> str:
    """A published table lacks the columns that no step read. For as long as it is not edited, a
    file beside it gives the hash of the whole table, which is what its results were made from."""
    originals = read_json(path.with_name(path.name + ORIGINAL_SUFFIX), _ORIGINAL) or {}
    return originals.get(sha256, sha256)


class DataFiles:
    """The address is a path relative to the study file, or
    `hf://datasets/OWNER/DATASET[@REVISION]/PATH`, in which `*` may stand for several files.
    Making one needs no network."""

    def __init__(self, file: StudyFile, address: str, *keys: str | int) -> None:
        """`keys` lead to the address in the study file."""
        self.address, self._place = address, file.place(*keys)
        hub = Address.parse(address, any_path=True)
        self._hub = hub if hub and hub.prefix and address.startswith(SCHEME) else None
        self.local = None if self._hub else file.path.parent / Path(address).expanduser()
        if self.local and not self.local.is_file():
            raise InputError(
                f"{self._place}: there is no file {self.local}. A data set on the Hub is written "
                f"{HUB_FORM}."
            )

    def identity(self, pins: Pins) -> str:
        """Return a file's hash, or the address with its pinned commit, for a step's settings."""
        if self.local:
            return original_hash(self.local, pins.file_hash(self.local))
        return str(self._pinned(pins))

    def paths(self, pins: Pins) -> Sequence[Path]:
        """Return the files, after downloading any that are on the Hub."""
        if self.local:
            return [self.local]
        hub = self._pinned(pins)
        folder = download_dataset(hub.repository, hub.revision, [hub.prefix])
        if found := sorted(path for path in folder.glob(hub.prefix) if path.is_file()):
            return found
        raise InputError(f"{self._place}: {hub.repository} has no file {hub.prefix}.")

    def _pinned(self, pins: Pins) -> Address:
        assert self._hub
        repository, revision = self._hub.repository, self._hub.revision
        key = f"{repository}@{revision or ''}"
        return self._hub.at(pins.data_commit(key, lambda: dataset_commit(repository, revision)))
