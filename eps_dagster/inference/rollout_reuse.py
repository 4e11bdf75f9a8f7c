"""Find the rollouts that the workspace has already paid for, in any study."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eps_dagster.engine.interface import Rollout
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.shard import Row, Shard
from eps_dagster.store.store import Store

ANSWER_COLUMNS = ("text", "token_ids", "n_tokens", "stop_reason", "cap_hit", "injection_error")
PATCH_LANDED = "patch_landed"
_DECIDING_COLUMNS = ("reuse_key", "n_tokens", "cap_hit", "injection_error")


def reuse_label(model_identity: str) -> str:
    return f"rollouts-{model_identity}"


@dataclass(frozen=True, eq=False)
class Answer:
    """The part of a rollout's row that the model decided."""

    columns: Row
    state: np.ndarray  # [layers, hidden]

    @classmethod
    def of(cls, rollout: Rollout, text: str) -> "Answer":
        columns = {
            "text": text,
            "token_ids": rollout.token_ids,
            "n_tokens": len(rollout.token_ids),
            "stop_reason": rollout.stop_reason,
            "cap_hit": rollout.stop_reason == "length",
            "injection_error": rollout.injection_error,
        }
        return cls(columns, rollout.answer_state)


class StoredRollouts:
    """Rows by reuse key, the earlier source winning. The cap is not in the key: a row that stopped
    by itself is the same under any cap that leaves room for it and its stop token.

    A row is left out if its patch did not land, by its own shard's limit or by that in `gates`.
    """

    def __init__(
        self, store: Store, sources: Sequence[Manifest], cap: int, gates: Mapping[str, Any]
    ) -> None:
        self._places: dict[str, tuple[Shard, int]] = {}
        for manifest in filter(store.is_intact, {m.id: m for m in sources}.values()):
            shard, limit = store.shard(manifest), _max_error(manifest.gate_settings, gates)
            for index, row in enumerate(shard.rows("rollouts", _DECIDING_COLUMNS)):
                error = row["injection_error"]
                has_landed = limit is None or (error is not None and error <= limit)
                fits = row["n_tokens"] == cap if row["cap_hit"] else row["n_tokens"] < cap
                if has_landed and fits:
                    self._places.setdefault(row["reuse_key"], (shard, index))

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def fetch(self, keys: Iterable[str]) -> dict[str, Answer]:
        by_shard: dict[Shard, dict[str, int]] = defaultdict(dict)
        for key in keys:
            shard, index = self._places[key]
            by_shard[shard][key] = index
        answers: dict[str, Answer] = {}
        for shard, wanted in by_shard.items():
            indices = list(wanted.values())
            rows = shard.table("rollouts", ANSWER_COLUMNS).take(indices).to_pylist()
            states = shard.array("answer_states", indices)
            answers.update(zip(wanted, map(Answer, rows, states), strict=True))
        return answers


def _max_error(stored: Mapping[str, Any], own: Mapping[str, Any]) -> float | None:
    """None for a shard without patches, which has no such gate."""
    if PATCH_LANDED not in stored:
        return None
    return min(gates[PATCH_LANDED]["max_error"] for gates in (stored, own) if PATCH_LANDED in gates)
