"""Notes are the store's small JSON files. They have no hash, so a schema checks each one."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter

from eps_dagster.store.objects import write_atomically

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
Shape = TypeAdapter[Any]


class _Format(BaseModel):
    version: int


class _Pointer(BaseModel):
    manifest: Hash


class _Source(BaseModel):
    path: str


class _Speed(BaseModel):
    tokens_per_s: float
    prompt_tokens_per_s: float | None = None  # without it, `tokens_per_s` includes prefill
    lone_step_s: float = 0
    static_rows: int | None = None
    device: str


class PinnedModel(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: str
    commit: Commit | None
    digest: str


class _Projection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    of: str
    generation_hours: float
    disk_gb: float
    judge_usd: float


FORMAT, POINTER, SPEED = TypeAdapter(_Format), TypeAdapter(_Pointer), TypeAdapter(_Speed)
_ANY: Shape = TypeAdapter(JsonValue)
_NOTES: dict[str, Shape] = {
    "account": TypeAdapter(Annotated[str, Field(pattern=r"^[\w-]+$")]),
    "awaited": TypeAdapter(list[tuple[str, str]]),
    "copies": TypeAdapter(dict[str, str]),
    "data": TypeAdapter(dict[str, Commit]),
    "dtypes": TypeAdapter(dict[str, Literal["float32", "bfloat16"]]),
    "exports": TypeAdapter(list[str]),  # the paths alone, in a store that has no `copies`
    "history": TypeAdapter(list[Hash]),
    "models": TypeAdapter(dict[str, PinnedModel]),
    "partitions": TypeAdapter(dict[str, list[str]]),
    "projection": TypeAdapter(_Projection),
    "source": TypeAdapter(_Source),
}


def note_shape(name: str) -> Shape:
    return _NOTES.get(name.partition("-")[0], _ANY)


def read_json(path: Path, shape: Shape) -> Any:
    """Return None for a file that is absent or damaged, so that a run writes it again."""
    try:
        shape.validate_json(data := path.read_bytes(), strict=True)
        return json.loads(data)
    except (FileNotFoundError, ValueError):
        return None


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, as_json(value))
