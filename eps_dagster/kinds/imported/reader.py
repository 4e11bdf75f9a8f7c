"""Read a run's files, and keep the hash of each."""

import hashlib
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

from eps_dagster.errors import InputError
from eps_dagster.inputs.json_records import parse
from eps_dagster.kinds.imported.layout import Run
from eps_dagster.kinds.imported.records import Line

L = TypeVar("L", bound=Line)
K = TypeVar("K", bound=Hashable)


class Reader:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.hashes: dict[str, str] = {}  # of every file that has been opened

    def open(self, name: str) -> Path:
        path = self.run.root / name
        with path.open("rb") as file:
            self.hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return path

    def lines(self, pattern: str, model: type[L]) -> list[L]:
        rows = []
        for name in self.run.matching(pattern):
            path = self.open(name)
            with path.open("rb") as file:  # bytes, whose lines end at a newline and nowhere else
                for number, line in enumerate(file, 1):
                    if line.strip():
                        place = f"{path}, line {number}"
                        row = parse(line, model, place)
                        row.source_file, row.source_place = name, place
                        rows.append(row)
        return rows


def by_key(rows: Iterable[L], key: Callable[[L], K]) -> dict[K, L]:
    """A repeated row would count twice, and there is no telling which of the two is meant."""
    found: dict[K, L] = {}
    for row in rows:
        if (first := found.setdefault(key(row), row)) is not row:
            raise InputError(
                f"{row.source_place}: {key(row)} already has a row, at {first.source_place}. "
                "Remove the stale row or file."
            )
    return found
