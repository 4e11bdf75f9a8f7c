"""A stored table is declared once, in the YAML of the view that shows it."""

import pyarrow as pa

from eps_dagster.core.sql_step import stored_schema


def declared(prefix: str, names: str) -> dict[str, pa.Schema]:
    """By name, those of the views `prefix_name`."""
    return {name: stored_schema(f"{prefix}_{name}") for name in names.split()}
