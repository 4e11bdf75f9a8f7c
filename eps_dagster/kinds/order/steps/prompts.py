"""Build the `order_prompts` asset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.engine.canvas import CanvasFormat
from eps_dagster.extend import InputError, Job, Output, Outputs, Pins, Row, Services, schema
from eps_dagster.kinds.order.design import CONTENT_FREE, TIMING, OrderStep
from eps_dagster.kinds.order.prompts import answer_line, passes_of, wording

PROMPTS = schema(
    "item_id reader text",
    orderings=pa.list_(pa.string()),
    token_ids=pa.list_(pa.int32()),
    start=pa.int64(),
    slots=pa.list_(pa.int32()),
    labels=pa.list_(pa.int32()),
)


class OrderPrompts(OrderStep):
    """Render every pass as the model will see it. A label of several tokens and a prompt beyond the
    model's window are refused here, before any weights are loaded."""

    tables = {"prompts": PROMPTS}

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        own: dict[str, Any] = {
            CONTENT_FREE: {"null_prior": {"question", "option"}},
            TIMING: {"timing": True, "seed": True},
        }
        shown = {"prompt": True, "noise_seed": True} | own.get(partition, {"shards": True})
        chat = pins.model(self.options.model).chat_identity
        return {"chat": chat, **self.options.model_dump(mode="json", include=shown)}

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        model = services.pins.model(self.options.model)
        form = CanvasFormat.load(model.checkpoint.folder(weights=False), model.load_chat)
        items, prompt = jobs[0].rows("order_items", "items"), self.options.prompt
        try:
            form.labels(answer_line(prompt), prompt.labels[: max(i["n_options"] for i in items)])
        except InputError as error:
            raise InputError(f"{self.design.file.place('prompt', 'labels')}: {error}") from error
        parts = self.design.by_partition(items)
        for job in jobs:
            own = parts[job.partition]
            rows = [row for item in own for row in self._rows(item, job.partition, form)]
            reason = None if own else "no item falls in this shard"
            yield job, Output({"prompts": rows}, {"reader": form.reader}, empty_reason=reason)

    def _rows(self, item: Row, partition: str, form: CanvasFormat) -> Iterator[Row]:
        count, prompt = item["n_options"], self.options.prompt
        passes = [(CONTENT_FREE,)] if partition == CONTENT_FREE else passes_of(count, form.reader)
        # One noise for all of an item's passes, or it would be taken for an effect of their order.
        noise = (self.options.noise_seed, item["item_id"])
        for orderings in passes:
            try:
                conversation, lines = wording(item, orderings, prompt)
                canvas = form.lay_out(conversation, lines, prompt.labels[:count], noise)
            except InputError as error:
                raise InputError(f"{item['source']}: {error}") from error
            if form.window and len(canvas.token_ids) > form.window:
                raise InputError(
                    f"{item['source']}: its prompt has {len(canvas.token_ids):,} tokens, and the "
                    f"model's window {form.window:,}. Shorten the question, or leave it out."
                )
            about = {"item_id": item["item_id"], "reader": form.reader, "orderings": orderings}
            yield about | {"text": form.text(canvas)} | vars(canvas)
