"""The built-in kinds of study. Each has a graph in `assets/` and SQL in `dbt_like_sql/`."""
