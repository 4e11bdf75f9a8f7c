"""Read a study's states a layer at a time, so that memory does not grow with the model's depth."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eps_dagster.extend import Job, Row, Shard, grouped
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.mapshift.layout import Layout, lay_out
from eps_dagster.kinds.patching.states import load_states, slot_states

SLOT = "ce"
_MAX_THREADS = 4  # more would only queue for the process's page tables


class StoredAnswers(NamedTuple):
    states: np.ndarray  # [draws, groups, hidden], with zeros for an answer that is empty
    is_present: np.ndarray  # [draws, groups]


@dataclass(frozen=True, eq=False)
class StoredLayer:
    contexts: np.ndarray  # [contexts, hidden]
    anchors: StoredAnswers  # by context
    num_early: int  # the anchor draws in the first half
    patched: Mapping[str, StoredAnswers]  # by arm, and within it by pair


class StateReader:
    """The job must read `bank`, `vc_bank`, `anchors` and the context-end shards of `grid`."""

    def __init__(self, job: Job, anchor_draws: int) -> None:
        anchors, grid = (
            _answers(job, "anchors", "context_id"),
            _answers(job, "grid", "pair_id", "arm"),
        )
        contexts = job.rows("bank", "contexts", ["context_id", "cell", "carrier"])
        answered = {row["context_id"] for row in anchors}
        self.layout: Layout = lay_out(contexts, job.rows("bank", "pairs"), answered)

        states, pair_ids = slot_states(job, SLOT), self.layout.pair_ids
        self._states = [states[name] for name in self.layout.context_ids]
        self._num_early = (anchor_draws + 1) // 2
        self._anchors = _Index(anchors, "context_id", self.layout.context_ids)
        by_arm = grouped(grid, "arm").items()
        self._grid = {arm: _Index(rows, "pair_id", pair_ids) for (arm,), rows in by_arm}

    def read(self, layer: int) -> StoredLayer:
        contexts = load_states(self._states, layer)
        with ThreadPoolExecutor(min(pa.cpu_count(), _MAX_THREADS)) as pool:
            indices = self._anchors, *self._grid.values()
            anchors, *arms = pool.map(lambda index: index.read(layer), indices)
        patched = dict(zip(self._grid, arms, strict=True))
        return StoredLayer(contexts, anchors, self._num_early, patched)


class _Index:
    """It knows where each shard's answers go among the `names` that `column` holds."""

    def __init__(self, rows: Sequence[Row], column: str, names: Sequence[str]) -> None:
        groups = {name: group for group, name in enumerate(names)}
        self._is_present = np.zeros(
            (1 + max((r["draw"] for r in rows), default=0), len(names)), bool
        )
        self._places: dict[Shard, np.ndarray] = {}  # [3, answers]: rows, draws and groups
        for (shard,), own in grouped(rows, "shard").items():
            places = [(r["row"], r["draw"], groups[r[column]]) for r in own if r[column] in groups]
            _, draws, at = self._places[shard] = np.array(places, np.intp).reshape(-1, 3).T
            self._is_present[draws, at] = True

    def read(self, layer: int) -> StoredAnswers:
        first = next(iter(self._places)).mapped_floats("answer_states")
        states = np.zeros((*self._is_present.shape, first.shape[-1]), first.dtype)
        for shard, (rows, draws, groups) in self._places.items():
            stored = shard.mapped_floats("answer_states")[rows, layer]
            states = states.astype(np.result_type(states, stored), copy=False)
            states[draws, groups] = stored
        return StoredAnswers(states, self._is_present)


def _answers(job: Job, asset: str, *columns: str) -> list[Row]:
    """Return the answers that are not empty, each with its `shard` and its `row` there."""
    return [
        answer | {"shard": shard, "row": row}
        for shard in job.shards(asset, "answer_states").values()
        for row, answer in enumerate(shard.rows("rollouts", [*columns, "draw", "n_tokens"]))
        if answer["n_tokens"]
    ]


def mapped_blocks(design: Design) -> list[str]:
    return [key for key, block in design.blocks.items() if block.slot.name == SLOT]
