"""Controlled experiments on language models, as Dagster assets."""
