"""Find studies by path or by name, in a workspace and among the presets."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from eps_dagster.core.kind import study_files
from eps_dagster.core.registry import registry
from eps_dagster.core.study import Study
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.dbt_like_sql.project import Project, read_views
from eps_dagster.errors import InputError
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.names import PILOT_SUFFIX
from eps_dagster.store import Store

FIRST_PRESET = "quickstart"


def load_study(path: Path, *, is_pilot: bool = False) -> Study:
    file, kinds = StudyFile(path), registry().kinds
    if (name := str(file.values.get("kind"))) not in kinds:
        unknown = f"`kind` must be one of: {', '.join(kinds)}. Any other needs its package."
        raise InputError(f"{file.place('kind')}: {registry().broken.get(name, unknown)}")
    return kinds[name].open(file, is_pilot=is_pilot)


def presets() -> dict[str, Path]:
    """Return the study files that come with the kinds, by name."""
    return registry().presets


def is_preset(path: Path) -> bool:
    return path in presets().values()


def dagster_name(study_name: str) -> str:
    return study_name.replace("-", "_")


@dataclass(frozen=True)
class Workspace:
    """Study files live in `studies/` under the root, and results in `$EPS_HOME`."""

    root: Path

    @classmethod
    def current(cls) -> "Workspace":
        # Dagster's processes run in a folder of their own, and learn the root from the variable.
        return cls(Path(os.environ.get("EPS_WORKSPACE") or ".").absolute())

    @property
    def studies_folder(self) -> Path:
        return self.root / "studies"

    @property
    def store(self) -> Store:
        return Store(self.root / Path(os.environ.get("EPS_HOME") or "eps-data").expanduser())

    def find(self, reference: str, *, is_pilot: bool = False) -> Study:
        """Look by path, and then by name: in `studies/`, where it last ran, among the presets."""
        if (path := self.root / reference).is_file():
            return self._without_clash(load_study(path, is_pilot=is_pilot))
        known = self.known()
        for name, path in known.items():
            if reference == name:
                return self._without_clash(load_study(path, is_pilot=is_pilot))
        for name, path in known.items():
            if reference in (path.stem, name + PILOT_SUFFIX):
                is_pilot = is_pilot or reference != path.stem
                return self._without_clash(load_study(path, is_pilot=is_pilot))
        if reference in self.store.studies():
            advice = self.store.how_to_remove(reference)
            raise InputError(f"{reference} has results, but no study file. {advice}")
        raise InputError(
            f"There is no study file or study called {reference!r}. Known are: {', '.join(known)}."
        )

    def known(self) -> dict[str, Path]:
        """Map each name to the first study file that has it. A broken one goes by its file name."""
        known: dict[str, Path] = {}
        for path in (*study_files(self.studies_folder), *self._remembered(), *presets().values()):
            known.setdefault(_declared_name(path), path)
        return known

    def in_use(self) -> list[str]:
        """Name the user's own studies, and the presets and pilots that have results. A workspace
        with none of them has the quickstart."""
        known, stored = self.known(), self.store.studies()
        own = [name for name, at in known.items() if name in stored or not is_preset(at)]
        pilots = [name + PILOT_SUFFIX for name in known if name + PILOT_SUFFIX in stored]
        return [*own, *pilots] or [FIRST_PRESET]

    def remember(self, study: Study) -> None:
        """Note the study's path, so that it shows in the UI and can be named from then on."""
        if not is_preset(study.file.path):
            path = os.path.relpath(study.file.path, self.root)
            self.store.write_note(study.account, "source", {"path": path})

    def require_free(self, name: str) -> None:
        """Refuse a new study's name if it is in use. It may stand in for a preset of that name."""
        if _folded(name).endswith(_folded(PILOT_SUFFIX)):
            raise InputError("--name: names that end in -pilot are for --pilot.")
        known = self.known().items()
        taken = {each: at for each, at in known if each != name or not is_preset(at)}
        taken |= dict.fromkeys(self.store.studies(), self.store.root)
        folder = self.studies_folder
        taken |= {path.stem: path for path in (*folder.glob("*/"), *study_files(folder))}
        taken |= {path.name: path for path in folder.glob(name)}
        for each, place in taken.items():
            if _folded(each) == _folded(name):
                raise InputError(f"--name: {each!r} is in use, in {place}. Choose another name.")

    def sql(self) -> Project:
        """Return every kind's SQL, with the user's own views in `sql/`."""
        return registry().sql.merged(read_views(self.root / "sql"))

    def connect(self, studies: list[str] | None = None) -> duckdb.DuckDBPyConnection:
        """Open DuckDB over the results of these studies, or of all."""
        store = self.store
        return Warehouse().open(store, studies or store.studies(), registry().schemas, self.sql())

    def _remembered(self) -> Iterator[Path]:
        store = self.store
        for note in filter(None, (store.read_note(name, "source") for name in store.studies())):
            if (path := self.root / note["path"]).is_file():
                yield path

    def _without_clash(self, study: Study) -> Study:
        """Two studies must not share results, nor assets, whose keys have `_` for `-`."""
        if dagster_name(study.account).endswith(dagster_name(PILOT_SUFFIX)):
            raise InputError(
                f"{study.file.place('name')}: names that end in -pilot are for --pilot."
            )
        others = {path: _declared_name(path) for path in study_files(self.studies_folder)}
        others |= {path: name for name, path in self.known().items() if name != study.account}
        for path, name in others.items():
            if _folded(name) == _folded(study.account) and not path.samefile(study.file.path):
                raise InputError(
                    f"{study.file.place('name')}: the name {study.account!r} clashes with {name!r} "
                    f"in {path}. Rename one of them."
                )
        return study


def _folded(study_name: str) -> str:
    return dagster_name(study_name).casefold()


def _declared_name(path: Path) -> str:
    try:
        return str(StudyFile(path).values.get("name") or path.stem)
    except InputError:
        return path.stem
