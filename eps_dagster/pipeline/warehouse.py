"""DuckDB over the store. Every connection is in memory, so no reader ever locks out a writer."""

import glob
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from dbt_like_sql import runner
from dbt_like_sql.project import Source, load_project
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.store import Store

_PLACE = {"study": pa.string(), "asset": pa.string(), "partition": pa.string()}
_VERDICTS = pa.schema(
    _PLACE
    | {"gate": pa.string(), "severity": pa.string(), "message": pa.string()}
    | {"passed": pa.bool_(), "relaxed": pa.bool_()}
)
_FILES = pa.schema(
    _PLACE
    | dict.fromkeys(("name", "path", "sha256", "manifest", "run_id"), pa.string())
    | {"size_bytes": pa.int64(), "n_rows": pa.int64()}
)


@dataclass(frozen=True)
class Warehouse:
    threads: int | None = None

    def run_model(
        self, name: str, sources: Mapping[Source, pa.Table], variables: Mapping[str, object]
    ) -> pa.Table:
        with self._connect() as connection:
            for source, table in sources.items():
                runner.add_table_source(connection, source, table)
            return runner.run_model(connection, load_project(), name, variables)

    def open(
        self, store: Store, studies: Sequence[str], schemas: Mapping[Source, pa.Schema]
    ) -> duckdb.DuckDBPyConnection:
        """The public views over these studies' current partitions, as they are now. Each stored
        table is there too, as `asset.table`. `schemas` serves those that nobody has built yet."""
        manifests = [manifest for study in studies for manifest in store.all_current(study)]
        holders: dict[Source, list[Manifest]] = defaultdict(list)
        for manifest in filter(store.is_intact, manifests):
            for name, stored in manifest.files.items():
                if stored.rows is not None:
                    holders[Source(manifest.asset, name)].append(manifest)

        connection = self._connect()
        for source, held_by in holders.items():
            _add_files(connection, store, source, held_by)
        for source in schemas.keys() - holders.keys():
            place = [pa.field("study", pa.string()), pa.field("partition", pa.string())]
            empty = pa.schema([*place, *schemas[source]]).empty_table()
            runner.add_table_source(connection, source, empty)
        runner.add_table_source(connection, Source("manifests", "verdicts"), _verdicts(manifests))
        runner.add_table_source(connection, Source("manifests", "files"), _files(manifests))
        runner.create_public_views(connection, load_project())
        return connection

    def _connect(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(config={"threads": self.threads} if self.threads else {})


def _add_files(
    connection: duckdb.DuckDBPyConnection, store: Store, source: Source, held_by: list[Manifest]
) -> None:
    # Studies share objects, so a file does not know its study: the manifests say who holds it.
    name = f"holders__{source.asset}__{source.table}"
    paths = [str(store.shard(manifest).path(source.table)) for manifest in held_by]
    distinct = {path: index for index, path in enumerate(dict.fromkeys(paths))}
    places = [
        {"study": manifest.study, "partition": manifest.partition, "file": distinct[path]}
        for manifest, path in zip(held_by, paths, strict=True)
    ]
    connection.register(name, pa.Table.from_pylist(places))
    # DuckDB reads a path as a glob pattern, and a view's text cannot take parameters.
    literals = ", ".join(str(duckdb.ConstantExpression(glob.escape(path))) for path in distinct)
    query = f"""
        select holders.study, holders."partition", stored.*
        from read_parquet([{literals}], union_by_name = true, hive_partitioning = false) as stored
        inner join "{name}" as holders on stored.file_index = holders.file
    """
    runner.add_source(connection, source, query)


def _place(manifest: Manifest) -> dict[str, object]:
    return manifest.model_dump(include=set(_PLACE))


def _verdicts(manifests: Sequence[Manifest]) -> pa.Table:
    rows = [_place(m) | verdict.model_dump() for m in manifests for verdict in m.verdicts]
    return pa.Table.from_pylist(rows, _VERDICTS)


def _files(manifests: Sequence[Manifest]) -> pa.Table:
    rows = [
        _place(manifest)
        | {"name": name, "path": stored.path, "sha256": stored.sha256}
        | {"size_bytes": stored.size, "n_rows": stored.rows}
        | {"manifest": manifest.id, "run_id": manifest.origin.run_id}
        for manifest in manifests
        for name, stored in manifest.files.items()
    ]
    return pa.Table.from_pylist(rows, _FILES)
