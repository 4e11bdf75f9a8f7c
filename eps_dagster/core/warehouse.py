"""Query the store with DuckDB. Every connection is in memory, so no reader locks out a writer."""

import glob
import sys
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from eps_dagster.dbt_like_sql import runner
from eps_dagster.dbt_like_sql.column_lineage import StoredColumn, column_lineage
from eps_dagster.dbt_like_sql.project import Project, Source
from eps_dagster.store import Damaged, Manifest, Store, is_present

_HOLDER = pa.schema({"study": pa.string(), "partition": pa.string()})
_PLACE = {"study": pa.string(), "asset": pa.string(), "partition": pa.string()}
VERDICTS, FILES = Source("manifests", "verdicts"), Source("manifests", "files")
_OF_MANIFESTS = {
    VERDICTS: pa.schema(
        _PLACE
        | {"gate": pa.string(), "severity": pa.string(), "message": pa.string()}
        | {"passed": pa.bool_(), "relaxed": pa.bool_()}
    ),
    FILES: pa.schema(
        _PLACE
        | dict.fromkeys(("name", "path", "sha256", "manifest", "run_id"), pa.string())
        | {"size_bytes": pa.int64(), "n_rows": pa.int64()}
    ),
}


@dataclass(frozen=True)
class Warehouse:
    threads: int | None = None

    def run_model(
        self,
        project: Project,
        name: str,
        read: Callable[[str, str], pa.Table],
        variables: Mapping[str, object],
        given: Mapping[Source, pa.Table] | None = None,
    ) -> pa.Table:
        """Run a SQL model over the tables of `read(asset, table)`, or those given instead."""
        with _scratch(self.threads) as connection:
            for source in project.sources(name):
                table = given[source] if given and source in given else read(*source)
                runner.add_table_source(connection, source, table)
            return runner.run_model(connection, project, name, variables)

    def open(
        self,
        store: Store,
        studies: Sequence[str],
        schemas: Mapping[Source, pa.Schema],
        project: Project,
        only_for: str | None = None,
    ) -> duckdb.DuckDBPyConnection:
        """Open the public views over these studies' current partitions. Each stored table is there
        too, as `asset.table`. `schemas` serves those that nobody has built yet.

        Binding all the views takes far longer than most queries, so `only_for` may give the one
        query that will be asked, and then what it does not read may be missing.
        """
        manifests = [manifest for study in studies for manifest in store.all_current(study)]
        sources, connection = Sources(store, manifests, schemas), _connect(self.threads)
        queries = {source: sources.query(connection, source) for source in sources.names()}
        views, read = runner.needed_by(only_for or "", runner.public_models(project), queries)
        for source in read:
            runner.add_source(connection, source, queries[source])
        runner.create_views(connection, views)
        return connection


def _connect(threads: int | None) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": threads} if threads else {})


_shared = cache(_connect)


@contextmanager
def _scratch(threads: int | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """Give an empty catalogue of one shared DuckDB, since starting another outlasts most models.
    A cursor's variables and registered tables are its own."""
    name = f"scratch_{uuid.uuid4().hex}"
    with _shared(threads).cursor() as connection:
        connection.execute(f"attach ':memory:' as {name}; use {name}")
        try:
            yield connection
        finally:
            connection.execute(f"use memory; detach {name}")


class Sources:
    """These are the stored tables of some manifests, and two tables about the manifests."""

    def __init__(
        self, store: Store, manifests: Sequence[Manifest], schemas: Mapping[Source, pa.Schema]
    ) -> None:
        self._store, self._manifests, self._schemas = store, manifests, schemas

    @cached_property
    def holders(self) -> dict[Source, list[Manifest]]:
        holders: dict[Source, list[Manifest]] = defaultdict(list)
        for manifest in self._manifests:
            for name, stored in manifest.files.items():
                if stored.rows is not None:
                    holders[Source(manifest.asset, name)].append(manifest)
        return dict(holders)

    def intact(self, source: Source) -> list[Manifest]:
        manifests, root = self.holders.get(source, ()), self._store.root
        return [each for each in manifests if is_present(root, each.files[source.table])]

    def names(self) -> list[Source]:
        return list({**self.holders, **self._schemas, **_OF_MANIFESTS})

    def query(self, connection: duckdb.DuckDBPyConnection, source: Source) -> str:
        """Return a SELECT of the source. A declared column that older files lack is null."""
        if source in _OF_MANIFESTS:
            rows = (_verdicts if source == VERDICTS else _files)(self._manifests)
            return _copied(connection, source, pa.Table.from_pylist(rows, _OF_MANIFESTS[source]))
        declared = [*_HOLDER, *self._schemas.get(source, ())]
        columns = ", ".join(f'null::{_sql_type(each.type)} as "{each.name}"' for each in declared)
        empty = f"select {columns} where false"
        return " union all by name ".join([empty, *self.scans(source, self.intact(source))])

    def scans(self, source: Source, manifests: Iterable[Manifest]) -> Iterator[str]:
        """Yield a query for each layout among the files. DuckDB's own `union_by_name` would open
        every file again for every query."""
        alike: dict[str, list[tuple[Manifest, Path]]] = defaultdict(list)
        for manifest in manifests:
            path = self._store.shard(manifest).path(source.table)
            alike[_layout(path)].append((manifest, path))
        for group in alike.values():
            # Studies share objects, so a file does not know its study: the manifests say. Looking
            # that up in a list, and not by a join, lets a `limit` stop the scan.
            studies = _literals(manifest.study for manifest, _ in group)
            partitions = _literals(manifest.partition for manifest, _ in group)
            yield f"""
                select {studies}[file_index::int + 1] as study,
                    {partitions}[file_index::int + 1] as "partition", *
                from {read_parquet(path for _, path in group)}
            """


def require_valid_views(
    project: Project, names: Iterable[str], schemas: Mapping[Source, pa.Schema]
) -> None:
    """Create these models' views over empty tables. Raises `InputError` for one that fails."""
    needed = Project({model.name: model for name in names for model in project.build_order(name)})
    Warehouse(threads=1).open(Store(Path()), [], schemas, needed).close()


def read_parquet(paths: Iterable[Path]) -> str:
    # DuckDB reads a path as a glob pattern, and a view's text cannot take parameters.
    patterns = _literals(glob.escape(str(path)) for path in paths)
    return f"read_parquet({patterns}, hive_partitioning = false)"


def model_lineage(
    project: Project, name: str, schemas: Mapping[Source, pa.Schema]
) -> dict[str, list[StoredColumn]]:
    """Return the stored columns behind each column of a SQL model."""
    columns = {source: [*_HOLDER.names, *schema.names] for source, schema in schemas.items()}
    columns |= {source: schema.names for source, schema in _OF_MANIFESTS.items()}
    return column_lineage(project, name, columns)


@lru_cache(maxsize=100_000)  # objects never change
def _layout(path: Path) -> str:
    try:
        return sys.intern(pq.read_schema(path).to_string(show_field_metadata=False))
    except (OSError, pa.ArrowException) as error:
        raise Damaged(path) from error


@cache
def _sql_type(kind: pa.DataType) -> str:
    with _shared(1).cursor() as connection:
        return str(connection.from_arrow(pa.schema({"column": kind}).empty_table()).types[0])


def _copied(connection: duckdb.DuckDBPyConnection, source: Source, table: pa.Table) -> str:
    """Copy the table into a schema that `show tables` leaves out, and return its SELECT."""
    name = f'internal."{source.asset}.{source.table}"'
    connection.execute("create schema if not exists internal")
    connection.register("copied", table)
    connection.execute(f"create or replace table {name} as select * from copied")
    connection.unregister("copied")
    return f"select * from {name}"


def _literals(texts: Iterable[str]) -> str:
    """Write a list as one text to split, which DuckDB binds several times faster."""
    joined = "\x1f".join(texts).replace("'", "''")
    return f"string_split('{joined}', chr(31))"


def _place(manifest: Manifest) -> dict[str, object]:
    return {name: getattr(manifest, name) for name in _PLACE}


def _verdicts(manifests: Sequence[Manifest]) -> list[dict[str, object]]:
    return [_place(m) | dict(verdict) for m in manifests for verdict in m.verdicts]


def _files(manifests: Sequence[Manifest]) -> list[dict[str, object]]:
    return [
        _place(manifest)
        | {"name": name, "path": stored.path, "sha256": stored.sha256}
        | {"size_bytes": stored.size, "n_rows": stored.rows}
        | {"manifest": manifest.id, "run_id": manifest.origin.run_id}
        for manifest in manifests
        for name, stored in manifest.files.items()
    ]
