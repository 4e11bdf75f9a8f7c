"""Execute models and their tests on a DuckDB connection that already holds their sources."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from eps_dagster.dbt_like_sql.project import MACROS, Model, Project, Source, Test
from eps_dagster.errors import InputError

Connection = duckdb.DuckDBPyConnection
_MAY_READ_ANY_TABLE = (exp.Describe, exp.Summarize, exp.Show, exp.Lateral)


def add_source(connection: Connection, source: Source, query: str) -> None:
    connection.execute(f'create schema if not exists "{source.asset}"')
    connection.execute(f'create view "{source.asset}"."{source.table}" as {query}')


def add_table_source(connection: Connection, source: Source, table: pa.Table) -> None:
    name = f"arrow__{source.asset}__{source.table}"
    connection.register(name, table)
    add_source(connection, source, f'select * from "{name}"')


def run_model(
    connection: Connection, project: Project, name: str, variables: Mapping[str, object]
) -> pa.Table:
    """A query reads a setting as `getvariable('name')`."""
    connection.execute(MACROS)
    for variable, value in variables.items():
        connection.execute(f'set variable "{variable}" = ?', [value])
    *inputs, model = project.build_order(name)
    create_views(connection, inputs)
    return connection.sql(model.sql).to_arrow_table()


def public_models(project: Project) -> list[Model]:
    """List the views that users query, each after those that it refers to."""
    ordered: dict[str, Model] = {}
    for name, model in project.models.items():
        if model.materialized == "view":
            ordered |= {each.name: each for each in project.build_order(name)}
        elif model.materialized == "asset":
            ordered[name] = project.as_input(name)
    return list(ordered.values())


def needed_by(
    query: str, views: Sequence[Model], sources: Collection[Source]
) -> tuple[Sequence[Model], Collection[Source]]:
    """Return those of the views and sources that a query reads. In doubt that is all of them, as
    for `show tables`, a table function or a name that DuckDB must call unknown."""
    try:
        statements = sqlglot.parse(query, dialect="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return views, sources
    if len(statements) != 1 or not isinstance(tree := statements[0], exp.Query):
        return views, sources
    known = {view.name for view in views}
    local = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    tables = list(tree.find_all(exp.Table))
    names = {table.name.lower() for table in tables if not table.db}
    read = {Source(table.db, table.name) for table in tables if table.db}
    if not tables or names - known - local or tree.find(*_MAY_READ_ANY_TABLE):
        return views, sources
    for view in reversed(views):
        if view.name in names:
            names |= view.refs
            read |= view.sources
    if not all(source in sources for source in read):
        return views, sources
    return [view for view in views if view.name in names], read


def offending_rows(test: Test, table: pa.Table) -> pa.Table:
    with _for_tests().cursor() as connection:
        connection.register("tested", table)
        return connection.sql(test.query).to_arrow_table()


@cache
def _for_tests() -> Connection:
    """Making a database takes longer than a test does. What a cursor registers is its own."""
    return duckdb.connect(config={"threads": 1})


def create_views(connection: Connection, models: Iterable[Model]) -> None:
    for model in models:
        try:
            connection.execute(f'create view "{model.name}" as {model.sql}')
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
            raise InputError(f"{model.path}: {error}") from error
