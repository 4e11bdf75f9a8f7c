"""Weight the operations on train stories, freeze the weights, and choose variants by them."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from eps_dagster.extend import InputError, Row, Settings, digest, grouped
from eps_dagster.kinds.invariance.settings import Quotas, SearchSettings
from eps_dagster.kinds.invariance.variants.edits import OPERATIONS

POLICY_FILE = "policy.json"


class Policy(Settings):
    weights: dict[str, Annotated[float, Field(gt=0)]]
    quotas: Quotas
    seed: int
    train_stories: tuple[str, ...]  # all that the weights can have depended on

    @property
    def hash(self) -> str:
        return digest(self.model_dump(mode="json"))

    def as_json(self) -> bytes:
        return f"{json.dumps({'hash': self.hash, **self.model_dump()}, indent=2)}\n".encode()

    def select(self, candidates: Iterable[Row]) -> list[Row]:
        """Choose each source's quota for each story. It sees no answer of any model."""
        quotas = self.quotas.model_dump()
        return [
            row
            for (_, source), rows in grouped(candidates, "story_id", "source").items()
            for row in weighted_choice(rows, self.weights, quotas[source], self.seed)
        ]


def read_policy(path: Path) -> Policy:
    try:
        values = dict(json.loads(path.read_bytes()))
        declared = values.pop("hash", None)
        policy = Policy.model_validate(values)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not the {POLICY_FILE} of an invariance study.") from error
    if policy.hash != declared or OPERATIONS.keys() - policy.weights.keys():
        raise InputError(f"{path} has changed since it was frozen. Copy it from its study again.")
    return policy


def operation_weights(pairs: Sequence[Row], settings: SearchSettings) -> dict[str, float]:
    """Weight each operation by its rate of reversals, which is pulled towards the pooled rate so
    that one lucky pair decides little. The weights sum to 1, and are even before any pair."""
    tried = Counter(pair["operation"] for pair in pairs if pair["is_valid"])
    hits = Counter(pair["operation"] for pair in pairs if pair["is_reversal"])
    pooled, prior = (hits.total() + 1) / (tried.total() + 2), settings.prior_pairs
    rates = {name: (hits[name] + prior * pooled) / (tried[name] + prior) for name in OPERATIONS}
    even, total = settings.exploration, math.fsum(rates.values())
    return {name: (1 - even) * rate / total + even / len(rates) for name, rate in rates.items()}


def weighted_choice(
    candidates: Sequence[Row], weights: Mapping[str, float], size: int, *key: object
) -> list[Row]:
    """Sample without replacement, as a race of exponential clocks. An operation's candidates share
    its weight, so that having many of them is no advantage."""
    sharing = Counter(row["operation"] for row in candidates)

    def arrival(row: Row) -> float:
        rate = weights[row["operation"]] / sharing[row["operation"]]
        return -math.log(uniform(*key, row["variant_id"])) / rate

    return sorted(candidates, key=arrival)[:size]


def uniform(*key: object) -> float:
    """Return a number strictly between 0 and 1 that depends on the key alone."""
    return (int(digest(*key)[:12], 16) + 0.5) / 16**12
