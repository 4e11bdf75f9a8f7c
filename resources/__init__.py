"""What the assets share, as Dagster resources."""
