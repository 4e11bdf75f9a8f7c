"""Rubrics, and the judges that score a response against one. Imports neither torch nor an SDK."""

# ruff: noqa: F401
from eps_dagster.judge.opening import open_judge
from eps_dagster.judge.provider.judge import abandon_batch
from eps_dagster.judge.provider.ledger import spending
