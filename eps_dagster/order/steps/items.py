"""The `order_items` asset."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from eps_dagster.order.items import make_items, refers_to_others
from eps_dagster.order.settings import GoldBalanceGate
from eps_dagster.order.steps.base import OrderStep
from eps_dagster.pipeline.gates import Finding, Gate, WarningGate, no_offenders
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.questions import read_questions
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, SimpleStep
from eps_dagster.pipeline.tables import schema
from eps_dagster.store.shard import Shard

ITEMS = schema(
    "item_id regime question source",
    options=pa.list_(pa.string()),
    soft_labels=pa.list_(pa.float64()),
    n_options=pa.int64(),
    gold=pa.int64(),
    rotation=pa.int64(),
)


class OrderItems(OrderStep, SimpleStep):
    """The questions, with their options in the study's canonical order."""

    name = "order_items"
    tables: Mapping[str, pa.Schema] = {"items": ITEMS}
    is_partitioned = False

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        data = self.design.data
        return {
            "file": Path(data.address).name,
            "content": data.identity(pins),
            "is_pilot": self.design.is_pilot,
            **self.options.model_dump(include={"max_questions", "balance_gold", "seed"}),
        }

    def gates(self) -> Sequence[Gate[Any]]:
        gates = self.options.gates
        movable = Gate("movable_options", gates.movable_options, options_can_move)
        balance = Gate("gold_balance", gates.gold_balance, gold_is_balanced)
        return [movable] if self.design.is_pilot else [movable, balance]

    def build(self, job: Job, services: Services) -> Output:
        paths = self.design.data.paths(services.pins)
        folder = os.path.commonpath([path.parent for path in paths]) + os.sep
        # Without the folder, so that the same file gives the same rows on any machine.
        questions = [replace(q, place=q.place.removeprefix(folder)) for q in read_questions(paths)]
        items = make_items(questions, self.options, is_pilot=self.design.is_pilot)
        return Output({"items": items}, {"n_questions": len(questions)})


def gold_is_balanced(shard: Shard, job: Job, settings: GoldBalanceGate) -> Finding:
    """The right answers are spread over the positions. If not, a bias can pass for accuracy."""
    items = shard.rows("items", ["n_options", "gold"])
    totals = Counter(item["n_options"] for item in items)
    crowded = [
        {"n_options": options, "position": position, "excess": excess}
        for (options, position), count in Counter(
            (i["n_options"], i["gold"]) for i in items
        ).items()
        if (excess := count - math.ceil(totals[options] / options)) > 0
    ]
    moved = sum(row["excess"] for row in crowded)
    message = f"{moved} of {len(items)} right answers would have to move to even the positions out"
    passed = moved / len(items) <= settings.max_excess
    return Finding(passed, message if passed else f"{message}. Set `balance_gold: true`.", crowded)


def options_can_move(shard: Shard, job: Job, settings: WarningGate) -> Finding:
    """No option, such as "all of the above" or "A and C", means something else once it is moved."""
    items = shard.rows("items")
    offenders = [
        {"item_id": item["item_id"], "source": item["source"], "option": found[0]}
        for item in items
        if (found := list(filter(refers_to_others, item["options"])))
    ]
    return no_offenders(offenders, len(items), "items have an option that refers to the others")
