"""Render, capture, patch and sample. Needs neither Dagster nor pydantic."""
