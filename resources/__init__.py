"""These Dagster resources are what the assets share."""
