"""Declare tables, and make their rows."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from eps_dagster.stats import Estimate
from eps_dagster.store import Row


def schema(text_columns: str, **other_columns: pa.DataType) -> pa.Schema:
    """Declare the text columns, with spaces between their names, and then the others by type."""
    return pa.schema(dict.fromkeys(text_columns.split(), pa.string()) | other_columns)


def extended(shown: pa.Schema, text_columns: str = "", **other_columns: pa.DataType) -> pa.Schema:
    """Add the columns that are stored, and that the table's view leaves out."""
    return pa.unify_schemas([shown, schema(text_columns, **other_columns)])


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    """Group the rows by these columns, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return dict(groups)


def interval_columns(name: str, interval: Estimate) -> Row:
    return {f"{name}_{part}": getattr(interval, part) for part in ("mean", "lo", "hi")}
