"""Build the `order_stats` and `order_json` assets."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.core.gates import Finding, WarningGate
from eps_dagster.extend import Job, Output, Pins, Row, Services, Shard, SummaryStep
from eps_dagster.kinds.order.design import OrderStep
from eps_dagster.kinds.order.escalation import rule_rows, sweeps
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.methods import CYCLIC
from eps_dagster.kinds.order.summaries import method_rows, position_rows, regime_rows
from eps_dagster.kinds.order.tables import SQL


class OrderStats(OrderStep):
    """Compare the methods overall, by regime and by position, and count what escalation catches."""

    version = 2
    tables = SQL.schemas("order_stats")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.options.stats.model_dump()

    def build(self, job: Job, services: Services) -> Output:
        predictions = job.rows("order_scores", "predictions")
        estimator = Estimator(self.options.stats)
        timings = job.rows("order_readouts", "timings") if self.options.timing.items else []
        signals, curves = sweeps(predictions, estimator)
        tables = {
            "methods": list(method_rows(predictions, timings, estimator)),
            "regimes": list(regime_rows(predictions, estimator)),
            "positions": list(position_rows(predictions, estimator)),
            "escalation": list(rule_rows(job.rows("order_scores", "decisions"), estimator)),
        }
        return Output(tables | {"signals": signals, "curves": curves})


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
    """Write the statistics as `stats.json`, with the settings behind them."""

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        unshown = {"kind", "name", "description", "model", "questions", "gates", "shards", "fence"}
        return {
            **pins.model(self.options.model).record(),
            "data": self.design.data.identity(pins),
            "relaxed_gates": self.options.gates.relaxed,
            "settings": self.options.model_dump(mode="json", exclude=unshown),
        }

    def results(self, job: Job) -> Row:
        return {f"order_{name}": rows for name, rows in super().results(job).items()}
