"""Trace each column of a model, through its staging models, to the stored columns behind it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify

from eps_dagster.dbt_like_sql.project import Project, Source

DIALECT = "duckdb"


class StoredColumn(NamedTuple):
    asset: str
    table: str
    column: str

    def __str__(self) -> str:
        return ".".join(self)


def column_lineage(
    project: Project, name: str, columns: Mapping[Source, Sequence[str]]
) -> dict[str, list[StoredColumn]]:
    """Map each column to the stored ones that it is computed from, not those that only join or
    choose rows. It is empty if `columns` lacks a source, or the query is beyond the parser."""
    *inputs, model = project.build_order(name)
    if not all(source in columns for source in project.sources(name)):
        return {}
    schema: dict[str, dict[str, dict[str, str]]] = {}
    for asset, table in project.sources(name):
        schema.setdefault(asset, {})[table] = dict.fromkeys(columns[Source(asset, table)], "text")
    try:
        staged: dict[str, Any] = {}
        for each in (*inputs, model):
            tree = sqlglot.parse_one(each.sql, dialect=DIALECT)
            staged[each.name] = exp.expand(tree, staged, dialect=DIALECT)
        query = qualify(staged[name], schema=schema, dialect=DIALECT)  # type: ignore[arg-type]
        _align_unions(query)
        nodes = lineage(None, query, schema, dialect=DIALECT, trim_selects=False)
    except SqlglotError:
        return {}
    return {
        column: sorted(
            {
                StoredColumn(leaf.source.db, leaf.source.name, exp.to_column(leaf.name).name)
                for leaf in node.walk()
                if isinstance(leaf.source, exp.Table) and leaf.source.db
            }
        )
        for column, node in nodes.items()
    }


def _align_unions(query: exp.Expr) -> None:
    """sqlglot traces a union by position, so give the arms of `union by name` one order."""
    for union in query.find_all(exp.Union):
        if union.args.get("by_name"):
            arms = _arms(union)
            names = dict.fromkeys(name for arm in arms for name in arm.named_selects)
            for arm in arms:
                own = {select.alias_or_name: select for select in arm.selects}
                arm.set("expressions", [own.get(n) or exp.null().as_(n) for n in names])


def _arms(query: Any) -> list[exp.Query]:
    if isinstance(query, exp.Union):
        return [*_arms(query.left.unnest()), *_arms(query.right.unnest())]
    return [query]
