"""Load the SELECT files, and derive what each depends on from its own text.

In a query, `name` is another model and `asset.table` is a stored table, called a source.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, Literal, NamedTuple

import sqlglot
import yaml
from sqlglot import exp

ROOT = Path(__file__).parent


class Source(NamedTuple):
    asset: str
    table: str


@dataclass(frozen=True)
class Column:
    name: str
    description: str
    type: str | None = None  # an Arrow type; declared where the model is stored


@dataclass(frozen=True)
class Test:
    name: str
    description: str
    query: str  # selects the offending rows of a table called `tested`


@dataclass(frozen=True)
class Model:
    """An `asset` is stored, a `view` is offered to users, and `ephemeral` only serves others."""

    name: str
    sql: str
    materialized: Literal["asset", "view", "ephemeral"]
    grain: str
    columns: tuple[Column, ...]
    tests: tuple[Test, ...]
    key: tuple[str, ...] = ()  # the columns that tell its rows apart

    @cached_property
    def _relations(self) -> list[exp.Table]:
        tree = sqlglot.parse_one(self.sql, dialect="duckdb")
        local = {cte.alias for cte in tree.find_all(exp.CTE)}
        return [table for table in tree.find_all(exp.Table) if table.db or table.name not in local]

    @property
    def refs(self) -> set[str]:
        return {table.name for table in self._relations if not table.db}

    @property
    def sources(self) -> set[Source]:
        return {Source(table.db, table.name) for table in self._relations if table.db}


@dataclass(frozen=True, eq=False)
class Project:
    models: dict[str, Model]
    macros: str

    def build_order(self, name: str) -> list[Model]:
        """The model, last, after those it refers to. Another asset is read, not built again."""
        graph: dict[str, list[str]] = {}
        queue = [name]
        while queue:
            model = self.models[queue.pop()]
            is_read = model.materialized == "asset" and model.name != name
            graph[model.name] = [] if is_read else sorted(model.refs)
            queue.extend(ref for ref in graph[model.name] if ref not in graph)
        order = TopologicalSorter(graph).static_order()
        return [self.models[each] if each == name else self.as_input(each) for each in order]

    def as_input(self, name: str) -> Model:
        """How a model looks to those that refer to it: an asset is its stored table."""
        model = self.models[name]
        if model.materialized != "asset":
            return model
        stored, key = f"select * from {name}.{name}", ("study", *model.key)
        return Model(name, stored, "view", model.grain, model.columns, (), key)

    def sources(self, name: str) -> list[Source]:
        return sorted({source for model in self.build_order(name) for source in model.sources})


@cache
def load_project(root: Path = ROOT) -> Project:
    models = [_load_model(path) for path in sorted(root.glob("*/*.sql"))]
    macros = (root / "macros.sql").read_text(encoding="utf-8")
    return Project({model.name: model for model in models}, macros)


def _load_model(path: Path) -> Model:
    about = yaml.safe_load(path.with_suffix(".yml").read_text(encoding="utf-8"))
    columns = tuple(
        Column(name, doc) if isinstance(doc, str) else Column(name, **doc)
        for name, doc in about["columns"].items()
    )
    tests = (*_key_tests(about["key"]), *map(_row_test, about.get("tests", ())))
    sql = path.read_text(encoding="utf-8")
    key = tuple(name.strip('"') for name in about["key"])
    return Model(path.stem, sql, about["materialized"], about["grain"], columns, tests, key)


def _key_tests(key: list[str]) -> list[Test]:
    columns = ", ".join(key)
    any_null = " or ".join(f"{column} is null" for column in key)
    query = (
        f"select {columns}, count(*) as n_rows from tested "
        f"group by {columns} having count(*) > 1 or {any_null}"
    )
    return [Test("key_is_unique", f"Each row has its own {columns}, with no null.", query)]


def _row_test(declared: dict[str, Any]) -> Test:
    query = f"select * from tested where ({declared['holds']}) is not true"
    return Test(declared["name"], declared["description"], query)
