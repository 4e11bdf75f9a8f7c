"""The `f_act` asset: the fraction of a swap, measured in answer states and without a judge."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.patching.activation import activation_fraction
from eps_dagster.patching.steps.base import CellStep
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, Read, SimpleStep
from eps_dagster.pipeline.tables import schema
from eps_dagster.store.shard import Shard

F_ACT = schema(
    "cell slot arm pair_id",
    read_layer=pa.int64(),
    f_act=pa.float64(),
    f_act_by_layer=pa.list_(pa.float64()),
)
_ANSWERS = ("rollouts", "answer_states")


class ActivationFraction(CellStep, SimpleStep):
    """How far each patch moved the answer's mean state from the floor's towards the ceiling's, at
    every layer."""

    name = "f_act"
    tables: Mapping[str, pa.Schema] = {"f_act": F_ACT}
    kinds = ("numpy", "parquet")

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read("bank", [partition], ("pairs",)),
            Read("anchors", [self.design.cells[partition].home], _ANSWERS),
            Read("grid", self.design.blocks_of(partition), _ANSWERS),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        is_control = self.design.cells[partition].settings.control
        return {"read_depth": self.options.measures.read_depth, "control": is_control}

    def build(self, job: Job, services: Services) -> Output:
        if self.design.cells[job.partition].settings.control:
            return Output(empty_reason="a control cell reports no F")
        pairs = {pair["pair_id"]: pair for pair in job.rows("bank", "pairs")}
        (anchor_shard,) = job.shards("anchors", "answer_states").values()
        anchors = _answer_states(anchor_shard, "context_id")
        rows = []
        for key, shard in job.shards("grid", "answer_states").items():
            cell, slot, arm = self.design.blocks[key]
            for pair_id, patched in _answer_states(shard, "pair_id").items():
                floor, ceiling = (anchors[pairs[pair_id][f"context_{side}"]] for side in "ab")
                profile = activation_fraction(patched, floor, ceiling).tolist()
                by_layer = [value if math.isfinite(value) else None for value in profile]
                layer = min(
                    round(self.options.measures.read_depth * len(profile)), len(profile) - 1
                )
                rows.append(
                    {"cell": cell.name, "slot": slot, "arm": arm, "pair_id": pair_id}
                    | {"read_layer": layer, "f_act": by_layer[layer], "f_act_by_layer": by_layer}
                )
        return Output({"f_act": rows})


def _answer_states(shard: Shard, column: str) -> dict[str, np.ndarray]:
    """[draws, layers, hidden] for each value of a column, in draw order, less the empty answers."""
    indices: dict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(shard.rows("rollouts", [column, "n_tokens"])):
        indices[row[column]] += [index] if row["n_tokens"] else []
    states = shard.array("answer_states")
    return {name: states[rows] for name, rows in indices.items()}
