"""Find the studies whose rows a query can read. In doubt, that is all of them."""

from collections.abc import Iterable, Iterator

import sqlglot
from sqlglot import exp

from eps_dagster.core import Workspace
from eps_dagster.dbt_like_sql.project import Project
from eps_dagster.store import Store


def queried_studies(query: str, workspace: Workspace) -> list[str]:
    store, project = workspace.store, workspace.sql()
    studies, found = store.studies(), set[str]()
    try:
        statements = sqlglot.parse(query, dialect="duckdb")
    except sqlglot.errors.SqlglotError:
        return studies
    for statement in statements:
        if isinstance(statement, exp.Command):  # which sqlglot does not take apart
            return studies
        if statement is None or isinstance(statement, exp.Describe):
            continue
        if statement.find(exp.Lateral):  # whose table function is no `exp.Table`
            return studies
        own = {cte.alias.lower() for cte in statement.find_all(exp.CTE)}
        for table in statement.find_all(exp.Table):
            if table.db or table.name.lower() not in own - project.models.keys():
                found.update(
                    _filtered_studies(table) or _studies_with_table(table, project, store, studies)
                )
    return [study for study in studies if study in found]


def _studies_with_table(
    table: exp.Table, project: Project, store: Store, studies: list[str]
) -> Iterable[str]:
    """Go by the assets that a study has had, so that one with lost partitions still counts."""
    name = table.name.lower()
    if table.db:
        assets = {table.db.lower()}
    elif name in project.models:
        is_stored = project.models[name].materialized == "asset"
        assets = {name} if is_stored else {source.asset for source in project.sources(name)}
    else:
        return studies
    if assets & {"manifests", "main", "internal"}:
        return studies
    return (s for s in studies if any((store.study_folder(s) / a).is_dir() for a in assets))


def _filtered_studies(table: exp.Table) -> list[str]:
    """Return the names in a `study = ...` or `study in (...)` that filters the whole table."""
    select = table.parent_select
    for condition in _conditions(select) if select else ():
        column = condition.this
        is_its_study = (
            isinstance(condition, exp.EQ | exp.In)
            and isinstance(column, exp.Column)
            and column.name.lower() == "study"
            and column.table in ("", table.alias_or_name)
        )
        values = condition.expressions or [condition.expression]
        if is_its_study and all(isinstance(value, exp.Literal) for value in values):
            return [value.name for value in values]
    return []


def _conditions(select: exp.Select) -> Iterator[exp.Expr]:
    if where := select.args.get("where"):
        whole = where.this.unnest()
        yield from whole.flatten() if isinstance(whole, exp.And) else [whole]
