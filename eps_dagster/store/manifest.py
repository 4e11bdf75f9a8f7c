"""A manifest records one committed partition: its files, its inputs and its gates' results."""

from functools import cached_property, lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from eps_dagster.hashing import digest

Severity = Literal["halt", "warn"]


class Record(BaseModel):
    # A field of a later release is kept, since a manifest's id is the hash of all that it holds.
    model_config = ConfigDict(frozen=True, extra="allow")

    def as_stored(self) -> dict[str, Any]:
        """Leave out defaults that the stored form lacks, so that a later field changes no hash."""
        return self.model_dump(mode="json", exclude_unset=True)


class StoredFile(Record):
    path: str  # relative to the store, so that a store can be moved
    sha256: str
    size: int
    content: str  # of a table, the hash of its rows, which no Parquet writer's version changes
    rows: int | None = None


class Recipe(Record):
    """A recipe decides a partition's content. Study name, device and package versions do not."""

    step: str
    version: int
    partition: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # "asset/partition" -> the hash of the content read from it

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.as_stored())


class Parent(Record):
    """A parent is the exact version of an input. With no files, only its gates were needed."""

    asset: str
    partition: str
    manifest: str
    files: tuple[str, ...]
    study: str | None = None  # if it is another study's


class CheckResult(Record):
    gate: str
    passed: bool
    severity: Severity
    relaxed: bool
    message: str
    offenders: tuple[dict[str, Any], ...] = ()

    @property
    def halts(self) -> bool:
        return not self.passed and self.severity == "halt"


class Origin(Record):
    """An origin says where and when files were computed. A partition that reuses them keeps it."""

    study: str
    created_at: str
    run_id: str | None
    seconds: float
    packages: dict[str, str]


class Manifest(Record):
    study: str
    asset: str
    partition: str
    recipe: Recipe
    parents: tuple[Parent, ...]
    files: dict[str, StoredFile]
    gate_settings: dict[str, Any]  # outside the recipe: a new threshold recomputes nothing
    verdicts: tuple[CheckResult, ...]
    origin: Origin
    details: dict[str, Any]
    labels: tuple[str, ...] = ()  # under which other builds can find these files
    empty_reason: str | None = None
    retry_reason: str | None = None  # usable as it is, but the next run should try to complete it

    @cached_property
    def id(self) -> str:
        return digest(self.as_stored())

    def content(self, names: tuple[str, ...]) -> str:
        return _content(*((name, self.files[name].content) for name in names if name in self.files))


@lru_cache(20_000)  # every status asks it of every input
def _content(*files: tuple[str, str]) -> str:
    return digest(dict(files))
