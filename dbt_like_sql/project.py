"""Load the SELECT files, and derive what each depends on from its own text.

In a query, `name` is another model and `asset.table` is a stored table, called a source. In a view,
`pooled.table` is that table of every asset that pools it.

A folder holds `NAME.sql` with `NAME.yml` for each model, and `tables.yml` for the stored tables
that users see as they are. A column is declared as `name type: description`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import sqlglot
import yaml
from sqlglot import exp

from eps_dagster.errors import InputError
from eps_dagster.hashing import digest

ROOT = Path(__file__).parent
MACROS = (ROOT / "macros.sql").read_text(encoding="utf-8")
_POOLED = re.compile(r"\bpooled\.(\w+)")


class Source(NamedTuple):
    asset: str
    table: str


@dataclass(frozen=True)
class Column:
    description: str
    name: str
    type: str | None = None  # an Arrow type or `list<TYPE>`; declared where the rows are stored

    @property
    def field(self) -> pa.Field:
        item = re.fullmatch(r"list<(\w+)>", self.type or "")
        kind = pa.list_(pa.type_for_alias(item[1])) if item else pa.type_for_alias(self.type)
        return pa.field(self.name, kind, metadata={"doc": self.description})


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
    path: Path
    grain: str = ""
    columns: tuple[Column, ...] = ()
    tests: tuple[Test, ...] = ()
    key: tuple[str, ...] = ()  # the columns that tell its rows apart
    shows: Source | None = None  # the stored table of an entry of `tables.yml`

    @cached_property
    def _relations(self) -> list[exp.Table]:
        tree = next(each for each in sqlglot.parse(self.sql, dialect="duckdb") if each)
        local = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        return [
            table
            for table in tree.find_all(exp.Table)
            if table.db or table.name.lower() not in local
        ]

    @property
    def refs(self) -> set[str]:
        return {table.name.lower() for table in self._relations if not table.db}

    @property
    def sources(self) -> set[Source]:
        return {Source(table.db, table.name) for table in self._relations if table.db}


@dataclass(frozen=True, eq=False)
class Project:
    models: dict[str, Model]

    def build_order(self, name: str) -> list[Model]:
        """List the model after those that it refers to. Another asset is read, not built again."""
        graph: dict[str, list[str]] = {}
        queue = [name]
        while queue:
            model = self.models[queue.pop()]
            is_read = model.materialized == "asset" and model.name != name
            graph[model.name] = [] if is_read else sorted(model.refs & self.models.keys())
            queue.extend(ref for ref in graph[model.name] if ref not in graph)
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = " and ".join(dict.fromkeys(error.args[1]))
            raise InputError(f"{self.models[name].path}: {circle} would read itself.") from error
        return [self.models[each] if each == name else self.as_input(each) for each in order]

    def as_input(self, name: str) -> Model:
        """Return a model as those that refer to it see it: an asset is its stored table."""
        model = self.models[name]
        if model.materialized != "asset":
            return model
        stored, key = f"select * from {name}.{name}", ("study", *model.key)
        return replace(model, sql=stored, materialized="view", tests=(), key=key)

    def sources(self, name: str) -> list[Source]:
        return sorted({source for model in self.build_order(name) for source in model.sources})

    def schema(self, name: str) -> pa.Schema:
        """Return the schema of a model's stored rows. A view adds `study`, which has no type."""
        columns = self.models[name].columns
        return pa.schema(column.field for column in columns if column.type)

    def schemas(self, asset: str) -> dict[str, pa.Schema]:
        """Return the schemas of the asset's tables in `tables.yml`, in that file's order."""
        listed = ((m.name, m.shows) for m in self.models.values() if m.shows)
        return {shown.table: self.schema(name) for name, shown in listed if shown.asset == asset}

    def digest(self, name: str) -> str:
        """Hash the text of a model, and of all that it is built from."""
        return digest(MACROS, [model.sql for model in self.build_order(name)])

    def merged(self, other: "Project") -> "Project":
        return _project_of([*self.models.values(), *other.models.values()])

    def with_pools(self, pools: Mapping[str, Iterable[str]]) -> "Project":
        """Write out each `pooled.table`, given by table the assets that pool it."""

        def union(found: re.Match[str]) -> str:
            if not pools.get(found[1]):
                raise InputError(f"a query reads {found[0]}, and no step has that in `pooled`.")
            selects = (f"select * from {asset}.{found[1]}" for asset in pools[found[1]])
            return "(\n    " + "\n    union all by name\n    ".join(selects) + "\n)"

        pooling = (model for model in self.models.values() if _POOLED.search(model.sql))
        return Project(
            self.models | {m.name: replace(m, sql=_POOLED.sub(union, m.sql)) for m in pooling}
        )


@cache
def load_project(*folders: Path) -> Project:
    """Load a kind's folder, after those of the kinds that it builds on."""
    return _project_of(model for folder in folders for model in _models_in(folder))


def shared_project() -> Project:
    """Load the tables that every kind has, such as `rollouts` and `gates`."""
    return load_project(ROOT / "shared")


def read_views(folder: Path) -> Project:
    """Load a user's own SELECT files, each as a view with the file's name."""
    files = (path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() == ".sql")
    return _project_of(map(_users_view, files))


def _project_of(models: Iterable[Model]) -> Project:
    by_name: dict[str, Model] = {}
    for model in models:
        if (first := by_name.setdefault(model.name, model)).path != model.path:
            raise InputError(
                f"{model.path}: there is already a table called {model.name}, in {first.path}. "
                "Rename this one."
            )
    return Project(by_name)


def _users_view(path: Path) -> Model:
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", name := path.stem.lower()):
        raise InputError(f"{path}: a view's name has letters, digits and `_`, and no digit first.")
    try:
        sql = path.read_text(encoding="utf-8-sig")
        statements = [each for each in sqlglot.parse(sql, dialect="duckdb") if each]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except sqlglot.errors.SqlglotError as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    queries = [each for each in statements if not isinstance(each, exp.Semicolon)]
    if len(queries) != 1 or not isinstance(queries[0], exp.Query | exp.Pivot):
        raise InputError(f"{path} must hold one SELECT, and nothing else.")
    return Model(name, sql, "view", path)


@cache
def _models_in(folder: Path) -> list[Model]:
    models = [
        _model(path.stem, path.read_text(encoding="utf-8"), path, _read(path.with_suffix(".yml")))
        for path in sorted(folder.glob("*.sql"))
    ]
    listing = folder / "tables.yml"
    return [*models, *(_stored_tables(listing) if listing.exists() else ())]


def _stored_tables(path: Path) -> Iterator[Model]:
    for name, about in _read(path).items():
        columns = {"study": "The study's name.", **about["columns"]}
        listed = "".join(f'    "{column.name}",\n' for column in _columns(columns))
        sql = f"select\n{listed}from {about['stored']}\n"
        view = about | {"materialized": "view", "columns": columns, "key": ["study", *about["key"]]}
        yield replace(_model(name, sql, path, view), shows=Source(*about["stored"].split(".")))


def _read(path: Path) -> dict[str, Any]:
    return yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader)


def _model(name: str, sql: str, path: Path, about: Mapping[str, Any]) -> Model:
    tests = (_key_test(about["key"]), *map(_row_test, about.get("tests", ())))
    columns, key = _columns(about["columns"]), tuple(each.strip('"') for each in about["key"])
    return Model(name, sql, about["materialized"], path, about["grain"], columns, tests, key)


def _columns(declared: Mapping[str, str | None]) -> tuple[Column, ...]:
    return tuple(Column(doc or "", *typed.split()) for typed, doc in declared.items())


def _key_test(key: list[str]) -> Test:
    columns = ", ".join(key)
    any_null = " or ".join(f"{column} is null" for column in key)
    query = (
        f"select {columns}, count(*) as n_rows from tested "
        f"group by {columns} having count(*) > 1 or {any_null}"
    )
    return Test("key_is_unique", f"Each row has its own {columns}, with no null.", query)


def _row_test(declared: dict[str, Any]) -> Test:
    query = f"select * from tested where ({declared['holds']}) is not true"
    return Test(declared["name"], declared["description"], query)
