import csv
import json
import math
import sys
from decimal import Decimal
from typing import Any

import duckdb

from eps_dagster.cli.queried import queried_studies
from eps_dagster.cli.terminal import print_table, warn
from eps_dagster.core import Workspace
from eps_dagster.core.freshness import check
from eps_dagster.errors import InputError
from eps_dagster.reporting.spreadsheet import inert

MAX_TABLE_ROWS = 1_000


def run_query(query: str, output_format: str) -> None:
    workspace = Workspace.current()
    for study in queried_studies(query, workspace):
        if message := check(workspace, study).message:
            warn(message)
    with workspace.connect(only_for=query) as connection:
        try:
            result = connection.execute(query)
            if result is None:  # nothing but blanks or comments
                raise InputError("The query is empty. To list the tables: eps sql 'show tables'")
            columns = [column[0] for column in result.description]
            is_cut = output_format == "table"
            rows = result.fetchmany(MAX_TABLE_ROWS + 1) if is_cut else result.fetchall()
        except duckdb.Error as error:
            raise InputError(f"{error}\nTo list the tables: eps sql 'show tables'") from error

    if output_format == "json":
        if len(set(columns)) < len(columns):
            raise InputError("Two columns of the result have one name. Rename one with `as`.")
        objects = [dict(zip(columns, map(_for_json, row), strict=True)) for row in rows]
        print(json.dumps(objects, default=str))
    elif output_format == "csv":
        csv.writer(sys.stdout).writerows(map(inert, row) for row in [columns, *rows])
    else:
        print_table(
            columns, ([_for_table(value) for value in row] for row in rows[:MAX_TABLE_ROWS])
        )
        if len(rows) > MAX_TABLE_ROWS:
            warn(f"Only the first {MAX_TABLE_ROWS:,} rows are shown. Use --format csv or json.")


def _for_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, list):
        return list(map(_for_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _for_table(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
