"""What an import keeps in the workspace: each asset's partitions, converted, and their index."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from eps_dagster.extend import InputError, Row
from eps_dagster.inputs.json_records import parse
from eps_dagster.kinds.patching.settings import CellSettings
from eps_dagster.store.manifest import Record, StoredFile
from eps_dagster.store.objects import Payload, put_object

INDEX = "import.json"


class Entry(Record):
    files: dict[str, StoredFile]
    sources: tuple[str, ...]


class ArchivedCell(Record):
    fixed: CellSettings  # those that the files decide, and a study file cannot
    pairs: tuple[tuple[str, str, str], ...]  # value A, value B and carrier


class Archive(Record):
    source: str
    sha256: dict[str, str]  # by path within the source
    cells: dict[str, ArchivedCell]
    assets: dict[str, dict[str, Entry]]  # by partition; an empty one is left out

    def rows(self, table: str, *assets: str) -> int:
        held = (entry for asset in assets for entry in self.assets.get(asset, {}).values())
        return sum(entry.files[table].rows or 0 for entry in held if table in entry.files)


def read_archive(folder: Path, place: str) -> Archive:
    if not (index := folder / INDEX).is_file():
        raise InputError(f"{place}: `files`: there is no file {index}.")
    return parse(index.read_bytes(), Archive, str(index))


def archive_files(folder: Path) -> list[Path]:
    """The index, the objects and any bank."""
    return sorted([*folder.glob("*.json"), *folder.glob("objects/*/[!.]*")])


class Converted:
    """Rows on their way into an archive, each partition with the source files behind it."""

    def __init__(self, folder: Path, schemas: Mapping[str, Mapping[str, pa.Schema]]) -> None:
        self._folder, self._schemas = folder, schemas
        self._rows: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(dict)
        self._files: dict[tuple[str, str], dict[str, StoredFile]] = defaultdict(dict)
        self._sources: dict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, asset: str, partition: str, table: str, row: Row, *sources: str) -> None:
        self._rows[asset, partition].setdefault(table, []).append(row)
        self._sources[asset, partition].update(sources)

    def put(self, asset: str, partition: str, name: str, payload: Payload) -> None:
        self._files[asset, partition][name] = put_object(self._folder, name, payload)

    def table(self, asset: str, name: str) -> pa.Table:
        """Over all partitions."""
        held = (tables for (each, _), tables in self._rows.items() if each == asset)
        return self._table(asset, name, (row for tables in held for row in tables.get(name, ())))

    def write(self) -> Mapping[str, dict[str, Entry]]:
        assets: dict[str, dict[str, Entry]] = defaultdict(dict)
        for (asset, partition), tables in self._rows.items():
            for name, rows in tables.items():
                self.put(asset, partition, name, self._table(asset, name, rows))
            files, sources = self._files[asset, partition], self._sources[asset, partition]
            assets[asset][partition] = Entry(files=files, sources=tuple(sorted(sources)))
        return assets

    def _table(self, asset: str, name: str, rows: Iterable[Row]) -> pa.Table:
        return pa.Table.from_pylist(list(rows), self._schemas[asset][name])
