"""Judges score a response against a rubric. This package imports neither torch nor an SDK."""

# ruff: noqa: F401
from eps_dagster.judge.opening import open_judge
from eps_dagster.judge.provider.judge import abandon_batch
from eps_dagster.judge.provider.ledger import spending
