"""A design is what a study file fixes before anything runs: its data and its partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from eps_dagster.extend import DataFiles, Row, Step, StudyFile, digest
from eps_dagster.inputs.questions import read_questions
from eps_dagster.kinds.order.items import PILOT_ITEMS, make_items, sort_key
from eps_dagster.kinds.order.settings import OrderSettings

CONTENT_FREE, TIMING = "content_free", "timing"  # partitions, beside the shards
ASSUMED_QUESTIONS, ASSUMED_OPTIONS = 1000, 4  # of a data set that has not been fetched


@dataclass(frozen=True, eq=False)
class OrderDesign:
    settings: OrderSettings
    file: StudyFile
    data: DataFiles
    is_pilot: bool

    @cached_property
    def expected(self) -> list[Row]:
        """Return items for counting only: a file's own, or stand-ins for those on the Hub."""
        if self.data.local:
            questions = read_questions([self.data.local_table()])
            return make_items(questions, self.settings, is_pilot=self.is_pilot)
        count = self.settings.max_questions or ASSUMED_QUESTIONS
        count = min(count, PILOT_ITEMS) if self.is_pilot else count
        return [{"item_id": str(at), "n_options": ASSUMED_OPTIONS} for at in range(count)]

    @property
    def answered(self) -> list[str]:
        """Name the partitions that hold readouts."""
        return [CONTENT_FREE, *(f"shard_{at:02}" for at in range(self.settings.shards))]

    @property
    def timed(self) -> list[str]:
        return [TIMING] if self.settings.timing.items else []

    @property
    def partitions(self) -> list[str]:
        return [*self.answered, *self.timed]

    def by_partition(self, items: Sequence[Row]) -> dict[str, list[Row]]:
        """An item's shard depends on its id alone, so that no other item moves it."""
        shards, seed = self.answered[1:], self.settings.seed
        parts: dict[str, list[Row]] = {name: [] for name in shards}
        for item in items:
            parts[shards[int(digest(item["item_id"]), 16) % len(shards)]].append(item)
        ranked = sorted(items, key=lambda item: sort_key(seed, item["item_id"]))
        parts[TIMING] = ranked[: self.settings.timing.items]
        parts[CONTENT_FREE] = list(map(self._probe, sorted({i["n_options"] for i in items})))
        return parts

    @cached_property
    def passes(self) -> dict[str, int]:
        """Count each partition's passes, at most. Timing runs every method, after a warm-up."""
        parts = self.by_partition(self.expected)
        passes = {name: sum(i["n_options"] + 1 for i in part) for name, part in parts.items()}
        timed = sum(item["n_options"] + 3 for item in (*parts[TIMING][:1], *parts[TIMING]))
        return passes | {CONTENT_FREE: len(parts[CONTENT_FREE]), TIMING: timed}

    def _probe(self, count: int) -> Row:
        null = self.settings.null_prior
        return {
            "item_id": f"{count} options",
            "question": null.question,
            "options": [null.option.replace("{number}", str(at + 1)) for at in range(count)],
            "n_options": count,
            "source": self.file.place("null_prior"),
        }


class OrderStep(Step):
    design: OrderDesign
    options: OrderSettings
