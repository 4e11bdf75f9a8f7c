"""This package turns any graph into Dagster definitions, and runs them."""
