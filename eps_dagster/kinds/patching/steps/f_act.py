"""The `f_act` asset measures the fraction of a swap in answer states, without a judge."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.extend import Job, Output, Pins, Row, Services, Shard, schema
from eps_dagster.kinds.patching.activation import Swap
from eps_dagster.kinds.patching.design import Design, PatchingStep
from eps_dagster.kinds.patching.layers import layers_at
from eps_dagster.kinds.patching.samples import finite

F_ACT = schema(
    "cell slot arm pair_id",
    read_layer=pa.int64(),
    f_act=pa.float64(),
    f_act_by_layer=pa.list_(pa.float64()),
)

_Answers = dict[str, Callable[[], np.ndarray]]  # each reads a group's [draws, layers, hidden]


class FAct(PatchingStep):
    """Measure how far each patch moved the answer's mean state from floor to ceiling, by layer."""

    tables = {"f_act": F_ACT}
    icons = ("numpy", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        is_control = self.design.cells[partition].settings.control
        return {"read_depth": self.options.measures.read_depth, "control": is_control}

    def build(self, job: Job, services: Services) -> Output:
        if self.design.cells[job.partition].settings.control:
            return Output(empty_reason="a control cell reports no F")
        return Output({"f_act": activation_rows(job, self.design)})


def activation_rows(job: Job, design: Design, left_out: Container[str] = ()) -> list[Row]:
    """Return `F_ACT` rows from a job with this asset's reads, less the rollouts in `left_out`.

    Each thread holds the states of one pair at a time.
    """
    anchors: _Answers = {}
    for shard in job.shards("anchors", "answer_states").values():  # none, if the cell is left out
        anchors |= _answers(shard, "context_id", left_out)
    shards = job.shards("grid", "answer_states")
    blocks = {key: _answers(shard, "pair_id", left_out) for key, shard in shards.items()}

    def profiles_of(pair: Row) -> dict[str, list[float]]:
        name = pair["pair_id"]
        own = {key: block[name] for key, block in blocks.items() if name in block}
        if not own:  # a pilot has only some pairs
            return {}
        swap = Swap(anchors[pair["context_a"]](), anchors[pair["context_b"]]())
        return {key: swap.fraction(read()).tolist() for key, read in own.items()}

    pairs = {pair["pair_id"]: pair for pair in job.rows("bank", "pairs")}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # which is 1 in a CPU worker
        profiles = dict(zip(pairs, pool.map(profiles_of, pairs.values()), strict=True))

    rows = []
    for key, block in blocks.items():
        for pair_id in block:
            by_layer = list(map(finite, profiles[pair_id][key]))
            (layer,) = layers_at([design.settings.measures.read_depth], len(by_layer))
            rows.append(
                design.blocks[key].columns
                | {"pair_id": pair_id}
                | {"read_layer": layer, "f_act": by_layer[layer], "f_act_by_layer": by_layer}
            )
    return rows


def _answers(shard: Shard, column: str, left_out: Container[str]) -> _Answers:
    """Group a shard's answers by a column's values, in draw order, less the empty ones."""
    indices: dict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(shard.rows("rollouts", [column, "rollout_id", "n_tokens"])):
        is_used = row["n_tokens"] and row["rollout_id"] not in left_out
        indices[row[column]] += [index] if is_used else []
    states = shard.mapped_floats("answer_states")
    return {name: partial(states.__getitem__, rows) for name, rows in indices.items()}
