"""What a study's file asks for, so that progress has a denominator."""

from dataclasses import dataclass, field

from eps_dagster.errors import InputError
from eps_dagster.pipeline.study import PILOT_SUFFIX
from eps_dagster.workspace import Workspace


@dataclass(frozen=True)
class Declared:
    """Empty for results without a study file, such as imported ones."""

    partitions: dict[str, list[str]] = field(default_factory=dict)  # by asset, in building order
    description: str | None = None
    problem: str | None = None


class Declarations:
    """Reading a large bank takes longer than a page may, so it is done when a file changes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._read: dict[str, tuple[object, Declared]] = {}

    def of(self, name: str) -> Declared:
        stamp = self._stamp(name)
        if name not in self._read or self._read[name][0] != stamp:
            self._read[name] = (stamp, self._load(name))
        return self._read[name][1]

    def _stamp(self, name: str) -> object:
        folders = {self._workspace.studies_folder}
        if note := self._workspace.store.read_note(name.removesuffix(PILOT_SUFFIX), "source"):
            folders.add((self._workspace.root / note["path"]).parent)
        paths = (path for folder in folders for path in folder.glob("[!.]*") if path.is_file())
        return {path: path.stat().st_mtime_ns for path in paths}

    def _load(self, name: str) -> Declared:
        if name.removesuffix(PILOT_SUFFIX) not in self._workspace.known():
            return Declared()
        try:
            study = self._workspace.find(name)
            partitions = {asset: list(step.partitions()) for asset, step in study.steps.items()}
        except InputError as error:
            return Declared(problem=str(error))
        return Declared(partitions, study.description)
