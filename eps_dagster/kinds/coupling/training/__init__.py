"""One stage of training. Imports neither pydantic, Dagster nor DuckDB."""
