"""Rubrics, and the judges that score a response against one. Imports neither torch nor an SDK."""

from eps_dagster.judge.opening import open_judge
from eps_dagster.judge.provider.judge import AnthropicJudge, abandon_batch, pending_batches
from eps_dagster.judge.provider.ledger import Spending, estimate_usd, spending
from eps_dagster.judge.provider.parity import Parity, parity_of
from eps_dagster.judge.reasons import PARSE_FAILURES, REASONS, loss_of
from eps_dagster.judge.rules import is_measurable, validate_rubric

__all__ = [
    "PARSE_FAILURES",
    "REASONS",
    "AnthropicJudge",
    "Parity",
    "Spending",
    "abandon_batch",
    "estimate_usd",
    "is_measurable",
    "loss_of",
    "open_judge",
    "parity_of",
    "pending_batches",
    "spending",
    "validate_rubric",
]
