"""The engine renders, captures, patches and samples. It needs neither Dagster nor pydantic."""
