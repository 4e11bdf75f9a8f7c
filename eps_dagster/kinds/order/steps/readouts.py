"""Build the `order_readouts` asset."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import extended, grouped, schema
from eps_dagster.engine.canvas import Canvas
from eps_dagster.engine.labels import LabelReadout
from eps_dagster.extend import Job, Output, Outputs, Pins, Row, RowCache, Services, Workload, digest
from eps_dagster.kinds.order import methods
from eps_dagster.kinds.order.design import TIMING, OrderStep
from eps_dagster.kinds.order.prompts import shown
from eps_dagster.kinds.order.reading import SlotReader, slot_reader
from eps_dagster.kinds.order.tables import SQL

READOUTS = extended(SQL.schema("order_readouts"), "reuse_key")
TIMINGS = schema("item_id method", seconds=pa.float64())


class OrderReadouts(OrderStep):
    """Read the probability of each label in every answer slot, and time each method on a few items
    alone. A pass that any study has already run is not run again."""

    tables = {"readouts": READOUTS, "timings": TIMINGS}
    icons = ("pytorch", "parquet")
    uses_device = spends = True

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return pins.model(self.options.model).readout_settings

    def workload(self, partition: str) -> Workload:
        return Workload(passes=self.design.passes[partition])

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        model = services.pins.model(self.options.model)
        label = f"{self.name}-{self.version}-{model.readout_identity}"
        known = RowCache(services, services.store.labelled(label), "readouts", "reuse_key")
        prompts = {job: job.rows("order_prompts", "prompts") for job in jobs}
        done, total = 0, sum(len(rows) for job, rows in prompts.items() if job.partition != TIMING)
        with ExitStack() as stack:
            load = cache(lambda kind: stack.enter_context(slot_reader(model, kind, services)))
            for job, rows in prompts.items():
                if not rows:
                    yield job, Output(empty_reason="no item falls in this shard")
                    continue
                canvases, details = dict.fromkeys(map(_canvas, rows)), model.record()
                new = [canvas for canvas in canvases if _keys(canvas)[0] not in known]
                if new or job.partition == TIMING:
                    reader: SlotReader = load(rows[0]["reader"])
                    details |= reader.description
                if job.partition == TIMING:
                    yield job, Output({"timings": list(_timings(rows, reader))}, details)
                    continue
                for count, (index, found) in enumerate(reader.read(new) if new else (), 1):
                    slots = ({"logprobs": slot.logprobs} for slot in found)
                    known.added.update(zip(_keys(new[index]), slots, strict=True))
                    services.progress.update(done + count, total, "passes")
                done += len(rows)
                read = known.fetch((key for each in canvases for key in _keys(each)), ["logprobs"])
                readouts = [slot for row in rows for slot in _readouts(row, read)]
                counts = {"passes_run": len(new), "passes_reused": len(rows) - len(new)}
                yield job, Output({"readouts": readouts}, details | counts, labels=(label,))


def _canvas(prompt: Row) -> Canvas:
    token_ids, slots, labels = (tuple(prompt[name]) for name in ("token_ids", "slots", "labels"))
    return Canvas(token_ids, prompt["start"], slots, labels)


def _keys(canvas: Canvas) -> list[str]:
    return [digest(vars(canvas), slot) for slot in canvas.slots]


def _readouts(prompt: Row, known: Mapping[str, Row]) -> Iterator[Row]:
    for ordering, key in zip(prompt["orderings"], _keys(_canvas(prompt)), strict=True):
        found = LabelReadout(np.array(known[key]["logprobs"]))
        slot_of_option = np.argsort(shown(ordering, len(found.logprobs)))
        yield {
            "item_id": prompt["item_id"],
            "ordering": ordering,
            "reuse_key": key,
            "probabilities": found.probabilities[slot_of_option].tolist(),
            "logprobs": found.logprobs.tolist(),
            "mass": found.mass,
        }


def _timings(prompts: Sequence[Row], reader: SlotReader) -> Iterator[Row]:
    """Time one item at a time, a method's passes in one batch. The first is also the warm-up."""
    items = list(grouped(prompts, "item_id").items())
    for run, ((item_id,), rows) in enumerate([items[0], *items]):
        *cycle, mirror = map(_canvas, rows)
        asked = {methods.CANONICAL: cycle[:1], methods.CYCLIC: cycle}
        if len(mirror.slots) > 1:
            asked[methods.MIRROR_CANVAS] = [mirror]
        else:
            asked[methods.MIRROR_TWO_PASS] = [cycle[0], mirror]
        for method, canvases in asked.items():
            started = time.perf_counter()
            list(reader.read(canvases))
            seconds = time.perf_counter() - started
            if run:
                yield {"item_id": item_id, "method": method, "seconds": seconds}
