"""An archive holds an imported run in the workspace: its converted partitions and their index."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from eps_dagster.extend import Row
from eps_dagster.kinds.imported.layout import Run
from eps_dagster.kinds.patching.settings import CellSettings
from eps_dagster.store.manifest import Record, StoredFile
from eps_dagster.store.objects import Payload, put_object

INDEX = "import.json"
Schemas = Mapping[str, Mapping[str, pa.Schema]]  # by asset and table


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
        entries = (entry for asset in assets for entry in self.assets.get(asset, {}).values())
        return sum(entry.files[table].rows or 0 for entry in entries if table in entry.files)


class Converted:
    """This collects the rows of an archive, and the source files behind each partition."""

    def __init__(self, folder: Path, schemas: Schemas) -> None:
        self.folder, self._schemas = folder, schemas
        self.cells: dict[str, ArchivedCell] = {}
        self.warnings: list[str] = []
        self._rows: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(dict)
        self._files: dict[tuple[str, str], dict[str, StoredFile]] = defaultdict(dict)
        self._sources: dict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, asset: str, partition: str, table: str, row: Row, *sources: str) -> None:
        self._rows[asset, partition].setdefault(table, []).append(row)
        self._sources[asset, partition].update(sources)

    def put(self, asset: str, partition: str, name: str, payload: Payload) -> None:
        self._files[asset, partition][name] = put_object(self.folder, name, payload)

    def table(self, asset: str, name: str) -> pa.Table:
        """Return the table over all of the asset's partitions."""
        parts = (tables for (each, _), tables in self._rows.items() if each == asset)
        rows = [row for tables in parts for row in tables.get(name, ())]
        return pa.Table.from_pylist(rows, self._schemas[asset][name])

    def write(self, run: Run) -> None:
        assets: dict[str, dict[str, Entry]] = defaultdict(dict)
        for (asset, partition), tables in self._rows.items():
            for name, rows in tables.items():
                table = pa.Table.from_pylist(rows, self._schemas[asset][name])
                self.put(asset, partition, name, table)
            files, sources = self._files[asset, partition], self._sources[asset, partition]
            assets[asset][partition] = Entry(files=files, sources=tuple(sorted(sources)))
        archive = Archive(source=run.label, sha256=run.hashes, cells=self.cells, assets=assets)
        (self.folder / INDEX).write_text(archive.model_dump_json(), encoding="utf-8")
