"""A stored table is declared once, in the YAML of the view that shows it."""

import pyarrow as pa

from eps_dagster.pipeline.sql_step import model_schema


def declared(prefix: str, names: str) -> dict[str, pa.Schema]:
    """By name, the views `prefix_name` less their first column, the study."""
    return {name: model_schema(f"{prefix}_{name}").remove(0) for name in names.split()}
