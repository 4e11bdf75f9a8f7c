"""Read a stage's data: conversations, or pairs of them, as public mixtures and people keep them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eps_dagster.engine.chat import Message
from eps_dagster.extend import InputError, read_rows

COLUMNS = ("messages", "system", "prompt", "response", "chosen", "rejected")
_ROLES = ("system", "user", "assistant")
_FORM = 'a JSON list such as [{"role": "user", "content": "Hi"}, {"role": "assistant", ...}]'

Messages = tuple[Message, ...]


@dataclass(frozen=True)
class Record:
    path: Path
    row: str  # such as "line 7"
    values: Mapping[str, Any]

    @property
    def place(self) -> str:
        return f"{self.path}, {self.row}"

    def conversation(self) -> Messages:
        if self.values.get("messages") is not None:
            return self._messages("messages")
        if self.values.get("response") is None:
            raise InputError(f"{self.place} needs `messages`, or `prompt` and `response`.")
        return self._answered("response")

    def pair(self) -> tuple[Messages, Messages]:
        """Return the chosen conversation, and the rejected one."""
        if any(self.values.get(side) is None for side in ("chosen", "rejected")):
            raise InputError(f"{self.place} needs `chosen` and `rejected`.")
        return self._answered("chosen"), self._answered("rejected")

    def _answered(self, column: str) -> Messages:
        """A column that holds a whole conversation needs no `prompt`."""
        answer = self._messages(column, plain_role="assistant")
        if any(turn.role == "user" for turn in answer):
            return answer
        if self.values.get("prompt") is None:
            raise InputError(f"{self.place} has no `prompt` for its `{column}`.")
        text = self.values.get("system")
        system = [Message("system", str(text))] if text else []
        return (*system, *self._messages("prompt", plain_role="user"), *answer)

    def _messages(self, column: str, plain_role: str | None = None) -> Messages:
        given = self.values[column]
        if isinstance(given, str):
            listed = _as_list(given)
            if plain_role and not (listed and isinstance(listed[0], dict) and "role" in listed[0]):
                return (Message(plain_role, given),)
            given = listed
        if not isinstance(given, list) or not all(map(_is_message, given)):
            raise InputError(
                f"{self.place}: `{column}` must be {_FORM}. The roles are {', '.join(_ROLES)}."
            )
        return tuple(Message(turn["role"], turn["content"] or "") for turn in given)


def _as_list(text: str) -> list[Any] | None:
    try:
        return json.loads(text) if text.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return None


def _is_message(turn: object) -> bool:
    return (
        isinstance(turn, dict)
        and turn.get("role") in _ROLES
        and isinstance(turn.get("content", 0), str | None)
    )


def count_rows(path: Path) -> int:
    if path.suffix.lower() != ".parquet":
        return sum(1 for _ in _records(path))
    with _parquet(path) as file:
        return file.metadata.num_rows


def sampled_records(
    paths: Sequence[Path], fraction: float, limit: int | None, seed: int
) -> tuple[int, Iterator[Record]]:
    """Return the size of a seeded sample, and its records in the files' order."""
    if not (total := sum(map(count_rows, paths))):
        raise InputError(f"{paths[0]} has no rows with any of the columns {', '.join(COLUMNS)}.")
    size = min(math.ceil(total * fraction), limit or total)
    is_taken = np.random.default_rng(seed).permutation(total) < size
    records = chain.from_iterable(map(_records, paths))
    return size, (record for record, taken in zip(records, is_taken, strict=True) if taken)


def _records(path: Path) -> Iterator[Record]:
    """Parquet is streamed, since a public mixture is larger than any table that a person types."""
    if path.suffix.lower() != ".parquet":
        rows = read_rows(path, required=(), optional=COLUMNS)
        yield from (Record(path, row.place, row.values) for row in rows)
        return
    with _parquet(path) as file:
        names = {name: name.strip().lower() for name in file.schema_arrow.names}
        batches = file.iter_batches(1024, columns=[n for n in names if names[n] in COLUMNS])
        for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            yield Record(path, f"row {number}", {names[name]: row[name] for name in row})


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
