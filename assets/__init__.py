"""Dagster assets: thin wrappers that hand partitions to a step and report what it commits."""
