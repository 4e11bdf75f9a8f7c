"""Build the `order_items` asset."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eps_dagster.core.gates import Finding, WarningGate
from eps_dagster.extend import InputError, Job, Output, Pins, Row, Services, Shard
from eps_dagster.inputs.questions import read_questions
from eps_dagster.kinds.order.design import OrderStep
from eps_dagster.kinds.order.items import left_out, make_items
from eps_dagster.kinds.order.settings import GoldBalanceGate
from eps_dagster.kinds.order.tables import SQL

MAX_NAMED = 5


class OrderItems(OrderStep):
    """List the questions with their options in the study's canonical order, and those that are left
    out because their options cannot be reordered."""

    version = 2
    tables = SQL.schemas("order_items")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        data = self.design.data
        return {
            "file": Path(data.address).name,
            "content": data.identity(pins),
            "is_pilot": self.design.is_pilot,
            **self.options.model_dump(include={"max_questions", "balance_gold", "seed"}),
        }

    def build(self, job: Job, services: Services) -> Output:
        tables = self.design.data.tables(services.pins, services.progress.warn)
        folder = os.path.commonpath([table.path.parent for table in tables]) + os.sep
        # Without the folder, so that the same file gives the same rows on any machine.
        questions = [replace(q, place=q.place.removeprefix(folder)) for q in read_questions(tables)]
        items = make_items(questions, self.options, is_pilot=self.design.is_pilot)
        unmovable = left_out(questions, self.options, is_pilot=self.design.is_pilot)
        if not items:
            raise InputError(
                f"{self.design.file.place('questions')}: {_left_out_message(unmovable, 0)}. "
                "Nothing remains to be reordered."
            )
        if unmovable:  # a warning before the model's work, and not only with the results
            services.progress.warn(f"{_left_out_message(unmovable, len(items))}.")
        return Output({"items": items, "left_out": unmovable}, {"n_questions": len(questions)})


def gold_is_balanced(shard: Shard, job: Job, settings: GoldBalanceGate) -> Finding:
    """The right answers are spread over the positions. If not, a bias can pass for accuracy."""
    items = shard.rows("items", ["n_options", "gold"])
    totals = Counter(item["n_options"] for item in items)
    counts = Counter((item["n_options"], item["gold"]) for item in items)
    crowded = [
        {"n_options": options, "position": position, "excess": excess}
        for (options, position), count in counts.items()
        if (excess := count - math.ceil(totals[options] / options)) > 0
    ]
    moved = sum(row["excess"] for row in crowded)
    message = f"{moved} of {len(items)} right answers would have to move to even the positions out"
    passed = moved / len(items) <= settings.max_excess
    return Finding(passed, message if passed else f"{message}. Set `balance_gold: true`.", crowded)


def options_can_move(shard: Shard, job: Job, settings: WarningGate) -> Finding:
    """No item is left out, for an option that repeats another or that, like "all of the above" and
    "A and C", would mean something else once it is moved."""
    unmovable, kept = shard.rows("left_out"), shard.table("items", ["item_id"]).num_rows
    if not unmovable:
        return Finding(True, f"the options of all {kept} items can be reordered")
    message = f"{_left_out_message(unmovable, kept)}. The table order_left_out lists them."
    return Finding(False, message, unmovable)


def _left_out_message(rows: Sequence[Row], kept: int) -> str:
    named = [f"{row['source']}: {row['option'][:60]!r} {row['reason']}" for row in rows[:MAX_NAMED]]
    more = f"; and {len(rows) - MAX_NAMED} more" if len(rows) > MAX_NAMED else ""
    return f"{len(rows)} of {len(rows) + kept} items are left out ({'; '.join(named)}{more})"
