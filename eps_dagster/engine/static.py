"""The general path runs any causal LM with a list of decoder blocks, on transformers' cache."""

import inspect
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from eps_dagster.engine.answer_edits import AnswerEdits
from eps_dagster.engine.base import (
    ModelEngine,
    logprobs_of,
    make_readouts,
    make_rollout,
    placement,
    require_landed,
)
from eps_dagster.engine.head import float32_head
from eps_dagster.engine.hooks import Visitor, visiting
from eps_dagster.engine.interface import (
    Continuation,
    Draw,
    Floats,
    Generation,
    Reading,
    Readout,
    Request,
    Rollout,
    Site,
    with_answer,
)
from eps_dagster.engine.parts import Parts
from eps_dagster.engine.reference import last_positions
from eps_dagster.engine.sampling import sample
from eps_dagster.engine.shape import counts_padding, decoder_blocks, length_limits
from eps_dagster.engine.taps import Taps
from eps_dagster.errors import EpsError, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_ROWS = {"cpu": 32, "cuda": 256}
CACHE_NAMES = ("cache", "past_key_values", "cache_params")
MASKS_ONLY_NEW_TOKENS = ("mamba", "falcon_mamba")  # they multiply their input by the mask
# cuDNN's attention plans anew for every length, which is every step of a decode.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class StaticEngine(ModelEngine):
    """Batches are left-padded. Rows leave as they end, but none joins until all have ended.

    With longrope, a batch's longest row chooses the frequencies of all. So rows on either side of
    its limit run apart, and a row that outgrows it is prefilled again, as in `generate()`.
    """

    def __init__(self, model: PreTrainedModel, *, max_rows: int | None, reason: str) -> None:
        super().__init__(model)
        self._blocks = decoder_blocks(model)
        self._parts = Parts(model, self._blocks)
        self.shape = replace(self.shape, parts=self._parts)
        self._max_rows = max_rows or DEFAULT_ROWS[self.shape.device.type]
        if counts_padding(model.config):
            self._max_rows = 1
        self._reason = reason
        self._limits = length_limits(model.config)
        self._parameters = inspect.signature(model.forward).parameters

    def describe(self) -> dict[str, str]:
        how = "in static batches" if self._max_rows > 1 else "one row at a time"
        note = f"{self._reason}, so it runs {how} on transformers' own cache"
        return {"path": "general", **placement(self.model), "kernels": "transformers", "note": note}

    def batch_rows(self) -> int:
        return self._max_rows

    def release(self) -> None:
        torch.cuda.empty_cache()

    def generate(self, requests: Iterable[Request]) -> Iterator[Rollout]:
        checked = map(self.shape.check_request, requests)
        rows = ((request, draw) for request in checked for draw in request.draws)
        return self._in_batches(self._generate_batch, rows)

    def read(self, readings: Iterable[Reading]) -> Iterator[Readout]:
        return self._in_batches(self._read_batch, map(self.shape.check_reading, readings))

    def score(self, continuations: Iterable[Continuation]) -> Iterator[Floats]:
        for each in map(self.shape.check_continuation, continuations):
            token_ids, edits = with_answer(each, each.answer[:-1])
            with torch.inference_mode(), sdpa_kernel(ATTENTION_BACKENDS), float32_head(self.model):
                taps = Taps(self.shape, [edits])
                logits, _, _ = self._prefill([token_ids], taps, taps.record, len(each.answer))
                require_landed(taps.injection_errors().item())
                logprobs = logprobs_of(self._tensor(each.answer), logits[0].float())
            yield logprobs.cpu().numpy()

    def _in_batches(
        self, run: Callable[[list[Item]], list[Result]], items: Iterator[Item]
    ) -> Iterator[Result]:
        """Halve the batch whenever memory runs out. Rows own their streams, so none changes."""
        queue: list[Item] = []
        while queue := [*queue, *islice(items, max(self._max_rows - len(queue), 0))]:
            batch = queue[: self._max_rows]
            try:
                with torch.inference_mode(), sdpa_kernel(ATTENTION_BACKENDS):
                    results = run(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise EpsError(
                        f"One row does not fit on {self.shape.device}. Lower max_new_tokens, or "
                        "use a smaller model or dtype."
                    ) from None
                self._max_rows = len(batch) // 2
                continue
            del queue[: len(batch)]
            yield from results

    def _forward(
        self, tokens: Tensor, mask: Tensor, cache: Any, limit: float = math.inf, keep: int = 1
    ) -> tuple[Tensor, Any]:
        """Return the logits [rows, keep, vocabulary] of the last positions, and the cache."""
        # Positions come from the mask: a sliding-window cache does not know how many it has seen.
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        if limit < math.inf:  # only rows that wait to be dropped can pass it
            positions = positions.clamp(max=int(limit) - 1)
        optional = {"position_ids": positions, "logits_to_keep": last_positions(tokens, keep)}
        arguments = {name: value for name, value in optional.items() if name in self._parameters}
        if cache is not None:
            arguments[next(name for name in CACHE_NAMES if name in self._parameters)] = cache
        if self.model.config.model_type in MASKS_ONLY_NEW_TOKENS:
            mask = mask[:, -tokens.shape[1] :]
        output = self.model(input_ids=tokens, attention_mask=mask, use_cache=True, **arguments)
        if not (kept_in := next((name for name in CACHE_NAMES if name in output), None)):
            raise InputError(
                f"{type(self.model).__name__} does not return one of transformers' caches, so its "
                "rows cannot be batched or forked. Choose another model."
            )
        return output.logits[:, -keep:], output[kept_in]

    def _prefill(
        self, prompts: Sequence[tuple[int, ...]], taps: Taps, record: Visitor, keep: int = 1
    ) -> tuple[Tensor, Tensor, Any]:
        """Return the last logits, mask and cache. Padding is known by length, not by token."""
        lengths = np.array([len(prompt) for prompt in prompts])
        positions = np.arange(lengths.max()) - (lengths.max() - lengths)[:, None]
        is_real = positions >= 0
        tokens = np.zeros_like(positions)
        tokens[is_real] = np.concatenate(prompts)
        owners = np.where(is_real, np.arange(len(prompts))[:, None], -1)
        taps.aim(owners.ravel(), positions.ravel())
        mask = self._tensor(is_real).long()

        def visit(site: Site, layer: int, states: Tensor) -> None:
            taps.edit(layer, states, site)
            taps.record(layer, states, site)

        with ExitStack() as hooks:
            for site in taps.sites - {"block"}:
                hooks.enter_context(self._parts.visiting(site, partial(visit, site)))
            hooks.enter_context(visiting(self._blocks, record=record, edit=taps.edit))
            logits, cache = self._forward(self._tensor(tokens), mask, None, keep=keep)
        return logits, mask, cache

    def _read_batch(self, readings: list[Reading]) -> list[Readout]:
        alike = defaultdict[tuple[Site, int], list[Reading]](list)
        for reading in readings:
            alike[reading.site, bisect_left(self._limits, len(reading.token_ids))].append(reading)
        found: dict[Reading, Readout] = {}
        for due in alike.values():
            found.update(zip(due, self._read_together(due), strict=True))
        return [found[reading] for reading in readings]

    def _read_together(self, readings: list[Reading]) -> list[Readout]:
        taps = Taps(self.shape, [reading.edits for reading in readings], readings)
        with float32_head(self.model) if any(r.candidates for r in readings) else nullcontext():
            logits, _, _ = self._prefill([each.token_ids for each in readings], taps, taps.record)
        return make_readouts(readings, taps, logits[:, 0])

    def _generate_batch(self, rows: list[tuple[Request, Draw]]) -> list[Rollout]:
        answers = [_Answer(*row) for row in rows]
        found: dict[_Answer, tuple[Floats, float]] = {}
        for limit in self._limits:
            if due := [answer for answer in answers if answer.goes_on(limit)]:
                found.update(zip(due, self._generate_together(due, limit), strict=True))
        return [
            make_rollout(answer, *found[answer], answer.kept_logits(self.shape.vocabulary))
            for answer in answers
        ]

    def _generate_together(
        self, answers: list["_Answer"], limit: float
    ) -> Iterator[tuple[Floats, float]]:
        """Extend the answers until they end or outgrow `limit`. Return each one's state sum
        [layers, hidden] and injection error."""
        prompts = [answer.so_far() for answer in answers]
        requests = list(dict.fromkeys(prompts))
        prompt_of = [requests.index(prompt) for prompt in prompts]
        taps = Taps(self.shape, [request.edits for request in requests])
        size = (len(answers), self.shape.layers, self.shape.hidden)
        sums = torch.zeros(size, dtype=torch.float32, device=self.shape.device)
        begun = [(row, len(each.answer)) for row, each in enumerate(answers) if each.answer]

        def record(layer: int, hidden: Tensor) -> None:
            taps.record(layer, hidden)
            for row, count in begun:
                own = hidden.unflatten(0, (len(requests), -1))[prompt_of[row]]
                sums[row, layer] = own[-count:].float().sum(0)

        logits, mask, cache = self._prefill([each.token_ids for each in requests], taps, record)
        order, slots = self._tensor(prompt_of), self._tensor(range(len(answers)))
        cache.reorder_cache(order)
        depth = max(request.answer_depth for request in requests)
        edits = AnswerEdits(self.shape, len(answers) + 1, depth)  # the last is for ended rows
        edits.start(slots, answers)
        self._decode(answers, logits[order, 0], mask[order], cache, sums, edits, limit)
        errors = edits.checked(slots, answers, taps.injection_errors()[order])
        return zip(sums.cpu().numpy(), errors.tolist(), strict=True)

    def _decode(
        self,
        answers: list["_Answer"],
        logits: Tensor,
        mask: Tensor,
        cache: Any,
        sums: Tensor,
        edits: AnswerEdits,
        limit: float,
    ) -> None:
        """Add the new tokens' states to `sums` [rows, layers, hidden]."""
        streams = self._tensor([answer.draw.stream for answer in answers])
        temperatures = self._tensor([float(a.request.sampling.temperature) for a in answers])
        first_steps = self._tensor([len(answer.answer) for answer in answers])
        states = torch.zeros_like(sums)
        cached = list(range(len(answers)))  # the rows still in the cache, ended or not

        def record(layer: int, hidden: Tensor) -> None:
            states[: len(hidden), layer] = hidden

        for step in range(max(answer.request.sampling.max_new_tokens for answer in answers) + 1):
            rows = self._tensor(cached)
            tokens = sample(logits, streams[rows], first_steps[rows] + step, temperatures[rows])
            drawn = enumerate(zip(cached, tokens.tolist(), strict=True))
            live = [i for i, (row, token) in drawn if answers[row].extend(token, logits, i, limit)]
            if not live:
                break
            keep = self._tensor(live)
            # Dropping rows copies the whole cache, so it waits until a quarter of them have ended.
            if 4 * len(live) <= 3 * len(cached):
                cache.reorder_cache(keep)
                cached, tokens, mask = [cached[i] for i in live], tokens[keep], mask[keep]
                rows, keep = rows[keep], self._tensor(range(len(cached)))
            mask = torch.cat([mask, mask.new_ones(len(mask), 1)], dim=1)
            slots = torch.full_like(rows, len(answers)).index_copy_(0, keep, rows[keep])
            edit = partial(edits.edit, slots) if edits.depth else None
            with visiting(self._blocks, record=record, edit=edit):
                logits, cache = self._forward(tokens[:, None], mask, cache, limit)
            logits = logits[:, 0]
            sums.index_add_(0, rows[keep], states[keep])

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.shape.device)


@dataclass(eq=False)
class _Answer(Generation):
    logits: list[Floats] = field(default_factory=list)

    def goes_on(self, limit: float) -> bool:
        return self.stop_reason is None and len(self.request.token_ids) + len(self.answer) <= limit

    def so_far(self) -> Request:
        """Return the prompt with the answer up to here. Draws that have not begun share theirs."""
        token_ids, edits = with_answer(self.request, self.answer)
        return (
            replace(self.request, token_ids=token_ids, edits=edits) if self.answer else self.request
        )

    def extend(self, token: int, logits: Tensor, row: int, limit: float) -> bool:
        """Take the token drawn from `logits[row]`, unless the answer has ended or it ends it."""
        sampling = self.request.sampling
        if not self.goes_on(limit):
            return False
        if len(self.answer) == sampling.max_new_tokens:
            self.stop_reason = "length"
        elif token in sampling.stop_token_ids or len(self.answer) == self.draw.stop_at:
            self.stop_reason = "stop"
        else:
            self.answer.append(token)
            if self.draw.keep_logits:
                self.logits.append(logits[row].float().cpu().numpy())
        return self.goes_on(limit)

    def kept_logits(self, vocabulary: int) -> Floats | None:
        logits = np.array(self.logits, np.float32).reshape(-1, vocabulary)
        return logits if self.draw.keep_logits else None
