"""The `order_stats` and `order_json` assets."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, Gate, WarningGate
from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import stored_schema
from eps_dagster.core.step import WHOLE, Output, Read, SimpleStep
from eps_dagster.core.summary import SummaryStep
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.order.design import TIMING
from eps_dagster.kinds.order.escalation import rule_rows, sweeps
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.methods import CYCLIC
from eps_dagster.kinds.order.steps.base import OrderStep
from eps_dagster.kinds.order.steps.items import OrderItems
from eps_dagster.kinds.order.steps.readouts import OrderReadouts
from eps_dagster.kinds.order.steps.scores import OrderScores
from eps_dagster.kinds.order.summaries import method_rows, position_rows, regime_rows
from eps_dagster.store.shard import Row, Shard

_SUMMARIES = ("methods", "regimes", "positions", "escalation", "signals")


class OrderStats(OrderStep, SimpleStep):
    """The methods compared, overall, by regime and by position, and what escalation catches."""

    name = "order_stats"
    version = 2
    tables: Mapping[str, pa.Schema] = {
        name: stored_schema(f"order_{name}") for name in (*_SUMMARIES, "curves")
    }
    is_partitioned = False

    def reads(self, partition: str) -> Sequence[Read]:
        timed = [Read(OrderReadouts.name, [TIMING], ("timings",))]
        scores = Read(OrderScores.name, [WHOLE], ("predictions", "decisions"))
        return [scores, *(timed if self.options.timing.items else [])]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.options.stats.model_dump()

    def gates(self) -> Sequence[Gate[Any]]:
        return [Gate("above_chance", self.options.gates.above_chance, beats_chance)]

    def build(self, job: Job, services: Services) -> Output:
        predictions = job.rows(OrderScores.name, "predictions")
        estimator = Estimator(self.options.stats)
        timings = job.rows(OrderReadouts.name, "timings") if self.options.timing.items else []
        signals, curves = sweeps(predictions, estimator)
        return Output(
            {
                "methods": list(method_rows(predictions, timings, estimator)),
                "regimes": list(regime_rows(predictions, estimator)),
                "positions": list(position_rows(predictions, estimator)),
                "escalation": list(rule_rows(job.rows(OrderScores.name, "decisions"), estimator)),
                "signals": signals,
                "curves": curves,
            }
        )


def beats_chance(shard: Shard, job: Job, settings: WarningGate) -> Finding:
    """With order averaged out, the model does better than guessing. If it does not, there is no
    knowledge for a method to recover, and its errors cannot be told from its luck."""
    [row] = (row for row in shard.rows("methods") if row["method"] == CYCLIC)
    return Finding(
        row["accuracy_lo"] > row["chance"],
        f"the cyclic ensemble's accuracy is {row['accuracy_lo']:.2f} to {row['accuracy_hi']:.2f}, "
        f"and guessing gives {row['chance']:.2f}",
    )


class OrderJson(SummaryStep, OrderStep):
    """The statistics as `stats.json`, with the settings behind them."""

    name = "order_json"

    def reads(self, partition: str) -> Sequence[Read]:
        priors = Read(OrderScores.name, [WHOLE], ("priors",))
        left_out = Read(OrderItems.name, [WHOLE], ("left_out",))
        return [Read(OrderStats.name, [WHOLE], _SUMMARIES), priors, left_out]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        unshown = {"kind", "name", "description", "model", "questions", "gates", "shards", "fence"}
        return {
            **pins.model(self.options.model).record(),
            "data": self.design.data.identity(pins),
            "relaxed_gates": self.design.relaxed_gates,
            "settings": self.options.model_dump(mode="json", exclude=unshown),
        }

    def results(self, job: Job) -> Row:
        merged: Row = {}
        for read in self.reads(job.partition):
            merged |= {f"order_{name}": job.rows(read.asset, name) for name in read.files}
        return merged
