"""Read a study's states a layer at a time, so that memory does not grow with the model's depth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors import safe_open

from eps_dagster.extend import Job, Row, Shard, grouped
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.mapshift.layout import CellPairs, Layout, lay_out
from eps_dagster.kinds.patching.mapshift.ridge import Floats, Targets
from eps_dagster.kinds.patching.states import slot_states
from eps_dagster.store.objects import ARRAY_KEY

SLOT = "ce"


@dataclass(frozen=True, eq=False)
class LayerStates:
    """A mean over no answer is NaN."""

    contexts: Floats  # [contexts, hidden]
    answers: Targets
    early_floor: Floats  # [contexts, hidden]: the mean of the first half of the anchor draws
    late_floor: Floats  # and of the rest
    patched: Mapping[tuple[str, str], Floats]  # by cell and arm: [pairs, hidden]

    def realised_shifts(self, cell: CellPairs, arm: str) -> Floats:
        return self.patched[cell.name, arm] - self.early_floor[cell.a]


class StateReader:
    """The job must read `bank`, `vc_bank`, `anchors` and the context-end shards of `grid`."""

    def __init__(self, job: Job, anchor_draws: int) -> None:
        self._split = (anchor_draws + 1) // 2
        self._states = slot_states(job, SLOT)
        self._anchors = _index(job, "anchors", ("context_id",))
        self._grid = _index(job, "grid", ("arm", "pair_id"))
        contexts = job.rows("bank", "contexts", ["context_id", "cell", "carrier"])
        answered = {name for answers in self._anchors.values() for (name,) in answers}
        self.layout: Layout = lay_out(contexts, job.rows("bank", "pairs"), answered)
        self._places = {name: place for place, name in enumerate(self.layout.context_ids)}

    def read(self, layer: int) -> LayerStates:
        states = [self._states[name] for name in self.layout.context_ids]
        by_shard = {shard: _layer(shard, "states", layer) for shard in {s.shard for s in states}}
        contexts = np.array([by_shard[state.shard][state.row] for state in states], np.float64)

        means, early, late = (np.empty_like(contexts) for _ in range(3))
        counts, scatter = np.empty(len(contexts)), np.empty(len(contexts))
        for (name,), draws, answers in _answers(self._anchors, layer):
            place = self._places[name]
            means[place], counts[place] = _mean(answers), len(answers)
            scatter[place] = np.square(answers - means[place]).sum()
            early[place] = _mean(answers[draws < self._split])
            late[place] = _mean(answers[draws >= self._split])

        reached = {key: _mean(answers) for key, _, answers in _answers(self._grid, layer)}
        missing = np.full(contexts.shape[1], np.nan)
        patched = {
            (cell.name, arm): np.array([reached.get((arm, p), missing) for p in cell.pair_ids])
            for cell in self.layout.cells
            for arm in dict.fromkeys(arm for arm, _ in reached)
        }
        return LayerStates(contexts, Targets(means, counts, scatter), early, late, patched)


_Index = dict[Shard, dict[tuple[str, ...], list[Row]]]


def _index(job: Job, asset: str, columns: Sequence[str]) -> _Index:
    """Group each shard's answers that are not empty by the values of `columns`."""
    index: _Index = {}
    for shard in job.shards(asset, "answer_states").values():
        rows = enumerate(shard.rows("rollouts", [*columns, "draw", "n_tokens"]))
        index[shard] = grouped(
            (row | {"place": at} for at, row in rows if row["n_tokens"]), *columns
        )
    return index


def _answers(index: _Index, layer: int) -> Iterator[tuple[tuple[str, ...], np.ndarray, Floats]]:
    """Yield each group's key, its draws' numbers and their states [draws, hidden]."""
    for shard, groups in index.items():
        states = _layer(shard, "answer_states", layer).astype(np.float64)
        for key, rows in groups.items():
            yield key, np.array([row["draw"] for row in rows]), states[[r["place"] for r in rows]]


def _layer(shard: Shard, name: str, layer: int) -> np.ndarray:
    """Read [rows, hidden] of a stored [rows, layers, hidden], and none of the other layers."""
    with safe_open(shard.path(name), framework="numpy") as file:
        return file.get_slice(ARRAY_KEY)[:, layer : layer + 1][:, 0]


def _mean(answers: Floats) -> Floats:
    return answers.mean(axis=0) if len(answers) else np.full(answers.shape[1], np.nan)


def mapped_blocks(design: Design) -> list[str]:
    return [key for key, block in design.blocks.items() if block.slot.name == SLOT]
