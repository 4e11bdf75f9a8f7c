"""Train one stage. This package imports neither pydantic, Dagster nor DuckDB."""
