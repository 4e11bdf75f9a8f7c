"""Find studies by path or by name, in a workspace and among the presets."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import duckdb

from eps_dagster.core.kind import Kind, study_files
from eps_dagster.core.registry import registry
from eps_dagster.core.study import Study
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.dbt_like_sql.project import Project, read_views
from eps_dagster.errors import InputError
from eps_dagster.inputs.members import MODELS, member_files
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.names import PILOT_SUFFIX, folded
from eps_dagster.store import Store

FIRST_PRESET = "quickstart"


def load_study(path: Path, *, is_pilot: bool = False, member: str | None = None) -> Study:
    """Of a file with `models`, give the member of that name, or else the study across them."""
    file = StudyFile(path)
    kind = kind_of(file)
    if _has_members(file):
        named = {each.values["name"]: each for each in member_files(file).values()}
        file, kind = (named[member], kind) if member in named else (file, registry().kinds[MODELS])
    return kind.open(file, is_pilot=is_pilot)


def kind_of(file: StudyFile) -> Kind:
    kinds = {name: kind for name, kind in registry().kinds.items() if name != MODELS}
    if (name := str(file.values.get("kind"))) not in kinds:
        unknown = f"`kind` must be one of: {', '.join(kinds)}. Any other needs its package."
        raise InputError(f"{file.place('kind')}: {registry().broken.get(name, unknown)}")
    return kinds[name]


def _has_members(file: StudyFile) -> bool:
    """A kind may have a setting of its own called `models`."""
    return MODELS in file.values and MODELS not in kind_of(file).settings.model_fields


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
    def current(cls) -> Self:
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
            return self.open(path, is_pilot=is_pilot)
        known = self.known()
        if reference in known:
            return self.open(known[reference], reference, is_pilot=is_pilot)
        for name, path in known.items():
            if reference == path.stem:
                return self.open(path, is_pilot=is_pilot)
            if reference == name + PILOT_SUFFIX:
                return self.open(path, name, is_pilot=True)
        if reference in self.store.studies():
            advice = self.store.how_to_remove(reference)
            raise InputError(f"{reference} has results, but no study file. {advice}")
        raise InputError(
            f"There is no study file or study called {reference!r}. Known are: {', '.join(known)}."
        )

    def open(self, path: Path, name: str | None = None, *, is_pilot: bool = False) -> Study:
        """`name` chooses among the studies of a file with `models`."""
        study = load_study(path, is_pilot=is_pilot, member=name)
        self._refuse_clashes(study)
        return study

    def known(self) -> dict[str, Path]:
        """Map each name to the first study file that has it. A broken one goes by its file name."""
        known: dict[str, Path] = {}
        for path, names in self._names_by_file().items():
            known |= {name: path for name in names if name not in known}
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
        if folded(name).endswith(folded(PILOT_SUFFIX)):
            raise InputError("--name: names that end in -pilot are for --pilot.")
        known = self.known().items()
        taken = {each: at for each, at in known if each != name or not is_preset(at)}
        taken |= dict.fromkeys(self.store.studies(), self.store.root)
        folder = self.studies_folder
        taken |= {path.stem: path for path in (*folder.glob("*/"), *study_files(folder))}
        taken |= {path.name: path for path in folder.glob(name)}
        for each, place in taken.items():
            if folded(each) == folded(name):
                raise InputError(f"--name: {each!r} is in use, in {place}. Choose another name.")

    def sql(self) -> Project:
        """Return every kind's SQL, with the user's own views in `sql/`."""
        return registry().sql.merged(read_views(self.root / "sql"))

    def connect(
        self, studies: list[str] | None = None, *, only_for: str | None = None
    ) -> duckdb.DuckDBPyConnection:
        """Open DuckDB over the results of these studies, or of all. It opens sooner if it is told
        the one query that it is for."""
        store, project = self.store, self.sql()
        if project.models.keys() != registry().sql.models.keys():
            only_for = None  # nothing has checked the user's own views, so each is bound
        names = studies or store.studies()
        return Warehouse().open(store, names, registry().schemas, project, only_for)

    def _remembered(self) -> Iterator[Path]:
        store = self.store
        for note in filter(None, (store.read_note(name, "source") for name in store.studies())):
            if (path := self.root / note["path"]).is_file():
                yield path

    def _names_by_file(self) -> dict[Path, list[str]]:
        paths = (*study_files(self.studies_folder), *self._remembered(), *presets().values())
        return {path: _declared_names(path) for path in dict.fromkeys(paths)}

    def _refuse_clashes(self, study: Study) -> None:
        """Two studies must not share results, nor assets, whose keys have `_` for `-`. A file may
        take the name of a preset, or of a file outside `studies/` that ran under it before."""
        if dagster_name(study.account).endswith(dagster_name(PILOT_SUFFIX)):
            raise InputError(
                f"{study.file.place('name')}: names that end in -pilot are for --pilot."
            )
        own = {folded(each.settings.name): each for each in (study, *study.members.values())}
        for path, names in self._names_by_file().items():
            if names[0] == study.account and path.parent != self.studies_folder:
                continue
            for name in names:
                if (ours := own.get(folded(name))) and not path.samefile(study.file.path):
                    raise InputError(
                        f"{ours.file.place('model' if ours.file.whole else 'name')}: the name "
                        f"{ours.settings.name!r} clashes with {name!r} in {path}. Rename one of "
                        "them."
                    )


class ListedWorkspace(Workspace):
    """It reads each file's names and each manifest once, for a command over all the studies."""

    @cached_property
    def store(self) -> Store:
        return super().store

    @cached_property
    def _listed(self) -> dict[Path, list[str]]:
        return super()._names_by_file()

    def _names_by_file(self) -> dict[Path, list[str]]:
        return self._listed


def _declared_names(path: Path) -> list[str]:
    """Return the file's name, and then its members'."""
    names = [path.stem]
    with suppress(InputError):
        file = StudyFile(path)
        names = [str(file.values.get("name") or path.stem)]
        if _has_members(file):
            names += [each.values["name"] for each in member_files(file).values()]
    return names
