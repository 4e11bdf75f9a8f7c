"""Filter, sort and page a relation in SQL.

A request's values are bound as parameters. Its column names are only ever compared with the
relation's own, which are what the query then quotes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from eps_dagster.dashboard.visit import Context, Paging, Visit
from eps_dagster.errors import InputError
from eps_dagster.store import Row

FILTER_PREFIX = "f."
PAGE_ROWS = 50
_COMPARISON = re.compile(r"(>=|<=|!=|>|<|=)?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Relation:
    sql: str
    key: Sequence[str]  # breaks ties, so that no row is on two pages
    is_large: bool = False


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Selection:
    def __init__(self, visit: Visit, relation: Relation) -> None:
        self._visit, self._snapshot, self._relation = visit, visit.snapshot, relation
        self._schema = self._snapshot.table(f"select * from {relation.sql} limit 0").schema
        self.columns: list[str] = self._schema.names
        # Token ids take as long to read as all the rest. A rollout's page and the CSV have them.
        self._shown = [
            f.name for f in self._schema if not (relation.is_large and f.type.num_fields)
        ]
        self._values: list[object] = []
        conditions = [
            self._condition(name.removeprefix(FILTER_PREFIX), text)
            for name, text in visit.parameters.items()
            if name.startswith(FILTER_PREFIX)
        ]
        self._is_filtered = bool(conditions)
        self._from = f"from {relation.sql} where {' and '.join(conditions) or 'true'}"
        terms = list(map(quoted, relation.key))
        if "sort" in visit.parameters:
            direction = "desc" if "desc" in visit.parameters else "asc"
            terms.insert(0, f"{quoted(visit.choice('sort', self.columns, ''))} {direction}")
        self._order = f"order by {', '.join(terms)}"

    def page(self) -> Context:
        if self._relation.is_large:
            paging, rows = self._page_by_keys()
        else:
            paging = self._visit.paging(PAGE_ROWS, self._count())
            rows = self._select("*", paging)
        numeric = {field.name for field in self._schema if _is_number(field.type)}
        return {"columns": self._shown, "numeric": numeric, "rows": rows, "paging": paging}

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield every row. A large relation is sorted only on request, so that it can stream."""
        is_sorted = "sort" in self._visit.parameters or not self._relation.is_large
        with self._snapshot.cursor() as cursor:
            query = f"select * {self._from} {self._order if is_sorted else ''}"
            yield from cursor.sql(query, params=self._values).to_arrow_reader(1024)

    def _page_by_keys(self) -> tuple[Paging, list[Row]]:
        """Sort the keys alone, and then read the long texts of one page's rows."""
        key, listed = self._relation.key, ", ".join(map(quoted, self._relation.key))
        found: list[Row] = []
        if self._is_filtered:  # a filter may search every answer, so count in the same pass
            asked = Paging(self._visit.page_number, PAGE_ROWS, 0)
            found = self._select(f"{listed}, count(*) over () as n_matching", asked)
            total = found[0]["n_matching"] if found else self._count() if asked.offset else 0
        else:
            total = self._count()
        paging = self._visit.paging(PAGE_ROWS, total)
        if not total:
            return paging, []
        found = found or self._select(listed, paging)
        values = [list({row[name] for row in found}) for name in key]
        among = " and ".join(
            f"({quoted(name)} in ({', '.join('?' * len(each))})"
            + (f" or {quoted(name)} is null)" if None in each else ")")
            for name, each in zip(key, values, strict=True)
        )
        query = (
            f"select {', '.join(map(quoted, self._shown))} from {self._relation.sql} where {among}"
        )
        rows = self._snapshot.rows(query, *(value for each in values for value in each))
        by_key = {tuple(row[name] for name in key): row for row in rows}
        return paging, [by_key[tuple(row[name] for name in key)] for row in found]

    def _count(self) -> int:
        if not self._is_filtered:
            return self._snapshot.count(self._relation.sql)
        return self._snapshot.rows(f"select count(*) as n {self._from}", *self._values)[0]["n"]

    def _select(self, columns: str, paging: Paging) -> list[Row]:
        query = f"select {columns} {self._from} {self._order} {paging.clause}"
        return self._snapshot.rows(query, *self._values)

    def _condition(self, name: str, text: str) -> str:
        if name not in self.columns:
            raise InputError(f"There is no column {name!r} to filter by.")
        match = _COMPARISON.fullmatch(text)
        assert match, "both groups are optional"
        operator, operand = match.groups()
        column, kind = quoted(name), self._schema.field(name).type
        if operator in ("=", "!=") and not operand:
            return f"{column} is {'null' if operator == '=' else 'not null'}"
        if _is_number(kind):
            try:
                self._values.append(float(operand))
            except ValueError:
                raise InputError(f"`{name}` holds numbers. Try 3, >0.5 or <=10.") from None
            return f"{column} {operator or '='} ?"
        if operator in ("=", "!="):
            self._values.append(operand)
            return f"{column}::varchar {operator} ?"
        self._values.append(text)
        return f"regexp_matches({column}::varchar, ?, 'il')"  # literal, and in either case


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
