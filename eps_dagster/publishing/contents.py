"""A published study has these files. Its author is not trusted, so each name is checked.

README.md          the reproducibility card
eps-study.json     `Contents`
manifests.jsonl    the current manifests and all that they descend from, each after its parents
objects/           the current manifests' files, as in the store
study/             the study file, and the files that it names
results/           the figures and stats.json, under readable names
"""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from eps_dagster.core.study import StudyName
from eps_dagster.errors import InputError
from eps_dagster.store import Manifest
from eps_dagster.store.notes import Commit, Hash, PinnedModel
from eps_dagster.store.objects import OBJECT_PATH
from eps_dagster.store.store import refuse_newer_format

CARD, CONTENTS, MANIFESTS = "README.md", "eps-study.json", "manifests.jsonl"
SOURCES, RESULTS = "study/", "results/"
Files = dict[str, Path | bytes]  # by path within the publication

_WORD = re.compile(r"\w[\w-]*")
_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\\/:]")


def _inside(path: str) -> str:
    if any(part in ("", ".", "..") or _NOT_IN_A_NAME.search(part) for part in path.split("/")):
        raise ValueError(f"{path!r} is not a plain path within the folder")
    return path


Inside = Annotated[str, AfterValidator(_inside)]


class Contents(BaseModel):
    version: int  # the store's format
    study: StudyName
    study_file: Inside = Field(pattern=r"^[^/]+$")  # within `study/`
    current: list[Hash] = Field(min_length=1)
    dropped: list[Hash]  # objects of the current manifests that were deleted on purpose
    models: dict[str, PinnedModel]
    data: dict[str, Commit]
    files: dict[Inside, Hash]  # all but the objects, which the manifests list


def read_contents(path: Path) -> Contents:
    refuse_newer_format(path)
    try:
        return Contents.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} cannot be read: {_first(error)}") from error


def read_manifests(path: Path) -> list[Manifest]:
    found = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            found.append(Manifest.model_validate_json(line))
        except ValidationError as error:
            raise InputError(f"{path}, line {number} cannot be read: {_first(error)}") from error
        if unsafe := _unsafe_name(found[-1]):
            raise InputError(f"{path}, line {number}: {unsafe} is no name that a store may hold.")
    return found


def _unsafe_name(manifest: Manifest) -> str | None:
    """Return the first unsafe name among those that become part of a path or of a query."""
    files = manifest.files.items()
    words = [manifest.study, manifest.origin.study, manifest.asset, *manifest.labels]
    words += [name for name, stored in files if stored.rows is not None]
    words += [each for p in manifest.parents for each in (p.asset, p.study) if each is not None]
    keys = [manifest.partition, *(parent.partition for parent in manifest.parents)]
    unsafe = [word for word in words if not _WORD.fullmatch(word)]
    unsafe += [key for key in keys if _NOT_IN_A_NAME.search(key)]
    for _, stored in files:
        if not ((named := OBJECT_PATH.fullmatch(stored.path)) and named["sha256"] == stored.sha256):
            unsafe.append(stored.path)
    return next(map(repr, unsafe), None)


def _first(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
