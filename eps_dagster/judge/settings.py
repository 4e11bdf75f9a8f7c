"""These settings are a study file's `judge` block. They import neither torch nor an SDK.

A judge's cache key holds all that can change a score, and nothing else. Scores are cached and
fingerprinted by it, so a change of budget, price or transport re-judges nothing.
"""

from abc import abstractmethod
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from eps_dagster.judge.audits import AuditSettings
from eps_dagster.settings import Settings, without_folders

# Raise one when its judge would give the same text another score.
RULES_VERSION = 2
LOCAL_VERSION = 1
ANTHROPIC_VERSION = 1


class RulesSettings(Settings):
    kind: Literal["rules"] = "rules"
    audits: AuditSettings = AuditSettings()
    pattern_timeout_s: float = Field(default=1.0, gt=0)

    @property
    def name(self) -> str:
        return "rules"

    def cache_key_fields(self) -> dict[str, object]:
        return {"version": RULES_VERSION, **self.model_dump()}


class LocalSettings(Settings):
    kind: Literal["local"] = "local"
    model: str = Field(min_length=1)  # a Hub id or a folder
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"  # as the model's
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    # With less of the next token's probability on the scale, the model did not answer the question.
    min_score_mass: float = Field(default=0.05, gt=0, le=1)

    @property
    def name(self) -> str:
        return f"local:{without_folders(self.model)}"

    def cache_key_fields(self) -> dict[str, object]:
        """`model` and `revision` only name the weights. Add the resolved checkpoint's digest."""
        # In half precision, `logits` keeps scores apart from stored ones from rounded logits.
        logits = {} if self.dtype == "float32" else {"logits": "float32"}
        return {"version": LOCAL_VERSION, **self.model_dump(exclude={"device"}), **logits}


class Prices(Settings):
    """Prices are in US dollars per million tokens, as they stood on a given day."""

    as_of: date
    input_usd_per_mtok: float = Field(ge=0)
    output_usd_per_mtok: float = Field(ge=0)
    batch_discount: float = Field(default=0.5, ge=0, lt=1)

    def cost_usd(self, input_tokens: float, output_tokens: float, *, in_batch: bool) -> float:
        listed = input_tokens * self.input_usd_per_mtok + output_tokens * self.output_usd_per_mtok
        return listed / 1e6 * (1 - self.batch_discount if in_batch else 1)


def _listed(input_usd: float, output_usd: float) -> Prices:
    return Prices(
        as_of=date(2026, 2, 17), input_usd_per_mtok=input_usd, output_usd_per_mtok=output_usd
    )


LIST_PRICES = {
    "claude-haiku-4-5": _listed(1, 5),
    "claude-haiku-4-5-20251001": _listed(1, 5),
    "claude-sonnet-4-6": _listed(3, 15),
    "claude-opus-4-5": _listed(5, 25),
    "claude-opus-4-5-20251101": _listed(5, 25),
    "claude-opus-4-6": _listed(5, 25),
}
# For any other model. High on purpose: a wrong guess should stop a study early, not late.
ASSUMED_PRICES = _listed(15, 75)


class ParitySettings(Settings):
    """These limits decide when synchronous scores may stand in for items that a batch refused."""

    sample: int = Field(default=100, ge=1)  # items scored both ways
    min_pairs: int = Field(default=10, ge=1)
    max_shift: float = Field(default=5.0, ge=0)  # of the mean score, in points of 100
    max_mean_gap: float = Field(default=15.0, ge=0)  # between an item's two scores


class PaidJudgeSettings(Settings):
    """A judge whose settings derive from these falls under the budget, ledger and cost limit."""

    budget_usd: float = Field(default=50.0, ge=0)  # for the whole study, over all of its runs
    prices: Prices | None = None
    max_tokens: int = Field(default=1024, ge=1)
    transport: Literal["batch", "sync", "auto"] = "auto"
    auto_batch_from: int = Field(default=500, ge=1)  # `auto` sends fewer new items synchronously
    poll_interval_s: float = Field(default=30.0, gt=0)

    @property
    @abstractmethod
    def rates(self) -> Prices:
        """Return the prices in force."""

    def batches(self, new_items: int) -> bool:
        """Return whether so many items, if they are not urgent, go in a batch."""
        if self.transport == "auto":
            return new_items >= self.auto_batch_from
        return self.transport == "batch"


class AnthropicSettings(PaidJudgeSettings):
    """The key and the address are not settings: the SDK reads them from the environment."""

    kind: Literal["anthropic"] = "anthropic"
    model: str = Field(default="claude-sonnet-4-6", min_length=1)
    concurrency: int = Field(default=16, ge=1)  # synchronous requests at a time
    max_retries: int = Field(default=6, ge=0)  # of one HTTP request, with backoff
    max_attempts: int = Field(default=3, ge=1)  # batches that one item may enter in one run
    max_failed_polls: int = Field(default=10, ge=1)  # of one batch, in a row
    # How long a batch whose creation went unanswered may take to show in the provider's list.
    settle_s: float = Field(default=300.0, ge=0)
    max_batch_items: int = Field(default=20_000, ge=1, le=100_000)
    max_batch_mb: float = Field(default=64.0, gt=0, le=256)
    parity: ParitySettings = ParitySettings()

    @property
    def name(self) -> str:
        return f"anthropic:{self.model}"

    @property
    def rates(self) -> Prices:
        return self.prices or LIST_PRICES.get(self.model, ASSUMED_PRICES)

    def cache_key_fields(self) -> dict[str, object]:
        kept = self.model_dump(include={"kind", "model", "max_tokens"})
        return {"version": ANTHROPIC_VERSION, **kept}


JudgeSettings = Annotated[
    RulesSettings | LocalSettings | AnthropicSettings, Field(discriminator="kind")
]
