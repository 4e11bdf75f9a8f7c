"""The general path runs any causal LM with a list of decoder blocks, on transformers' cache."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from eps_dagster.engine.base import (
    ModelEngine,
    logprobs_of,
    make_readouts,
    make_rollout,
    placement,
    watched_sites,
)
from eps_dagster.engine.head import float32_head
from eps_dagster.engine.hooks import visiting
from eps_dagster.engine.interface import (
    Continuation,
    Draw,
    Floats,
    Generation,
    Reading,
    Readout,
    Request,
    Rollout,
)
from eps_dagster.engine.reference import teacher_force
from eps_dagster.engine.sampling import sample
from eps_dagster.engine.shape import decoder_blocks
from eps_dagster.engine.taps import Taps
from eps_dagster.errors import EpsError

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_ROWS = {"cpu": 32, "cuda": 256}
CACHE_NAMES = ("cache", "past_key_values", "cache_params")
# cuDNN's attention plans anew for every length, which is every step of a decode.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class StaticEngine(ModelEngine):
    """Batches are left-padded. Rows leave as they end, but none joins until all have ended."""

    def __init__(self, model: PreTrainedModel, *, max_rows: int | None, reason: str) -> None:
        super().__init__(model)
        self._blocks = decoder_blocks(model)
        self._max_rows = max_rows or DEFAULT_ROWS[self.shape.device.type]
        self._reason = reason
        self._parameters = inspect.signature(model.forward).parameters

    def describe(self) -> dict[str, str]:
        note = f"{self._reason}, so it runs in static batches on transformers' own cache"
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
            with float32_head(self.model):
                logits = teacher_force(self.model, each, each.answer).logits
            yield logprobs_of(torch.tensor(each.answer), torch.from_numpy(logits)).numpy()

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

    def _forward(self, tokens: Tensor, mask: Tensor, cache: Any) -> tuple[Tensor, Any]:
        # Positions come from the mask: a sliding-window cache does not know how many it has seen.
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        arguments = {name: value for name, value in optional.items() if name in self._parameters}
        if cache is not None:
            arguments[next(name for name in CACHE_NAMES if name in self._parameters)] = cache
        output = self.model(input_ids=tokens, attention_mask=mask, use_cache=True, **arguments)
        return output.logits[:, -1], next(output[name] for name in CACHE_NAMES if name in output)

    def _prefill(
        self, prompts: Sequence[Request | Reading], taps: Taps
    ) -> tuple[Tensor, Tensor, Any]:
        """Return the last logits, mask and cache. Padding is known by length, not by token."""
        lengths = np.array([len(prompt.token_ids) for prompt in prompts])
        positions = np.arange(lengths.max()) - (lengths.max() - lengths)[:, None]
        is_real = positions >= 0
        tokens = np.zeros_like(positions)
        tokens[is_real] = np.concatenate([prompt.token_ids for prompt in prompts])
        owners = np.where(is_real, np.arange(len(prompts))[:, None], -1)
        taps.aim(owners.ravel(), positions.ravel())
        mask = self._tensor(is_real).long()
        with visiting(self._blocks, record=taps.record, edit=taps.edit):
            logits, cache = self._forward(self._tensor(tokens), mask, None)
        return logits, mask, cache

    def _read_batch(self, readings: list[Reading]) -> list[Readout]:
        taps = Taps(self.shape, [reading.edit for reading in readings], watched_sites(readings))
        with float32_head(self.model) if any(r.candidates for r in readings) else nullcontext():
            logits, _, _ = self._prefill(readings, taps)
        return make_readouts(readings, taps.states(), logits)

    def _generate_batch(self, rows: list[tuple[Request, Draw]]) -> list[Rollout]:
        requests = list(dict.fromkeys(request for request, _ in rows))
        taps = Taps(self.shape, [request.edit for request in requests])
        logits, mask, cache = self._prefill(requests, taps)
        prompt_of = self._tensor([requests.index(request) for request, _ in rows])
        cache.reorder_cache(prompt_of)
        answers = [_Answer(*row) for row in rows]
        sums = self._decode(answers, logits[prompt_of], mask[prompt_of], cache).cpu().numpy()
        errors = taps.injection_errors()[prompt_of].tolist()
        return [
            make_rollout(answer, state_sum, error, answer.kept_logits(self.shape.vocabulary))
            for answer, state_sum, error in zip(answers, sums, errors, strict=True)
        ]

    def _decode(self, answers: list["_Answer"], logits: Tensor, mask: Tensor, cache: Any) -> Tensor:
        """Extend the answers to their ends. Return their state sums [rows, layers, hidden]."""
        streams = self._tensor([answer.draw.stream for answer in answers])
        temperatures = self._tensor([float(a.request.sampling.temperature) for a in answers])
        states = temperatures.new_zeros(len(answers), self.shape.layers, self.shape.hidden)
        sums = torch.zeros_like(states)
        cached = list(range(len(answers)))  # the rows still in the cache, ended or not

        def record(layer: int, hidden: Tensor) -> None:
            states[: len(hidden), layer] = hidden

        for step in range(max(answer.request.sampling.max_new_tokens for answer in answers) + 1):
            rows = self._tensor(cached)
            tokens = sample(logits, streams[rows], torch.full_like(rows, step), temperatures[rows])
            drawn = enumerate(zip(cached, tokens.tolist(), strict=True))
            live = [i for i, (row, token) in drawn if answers[row].extend(token, logits, i)]
            if not live:
                break
            keep = self._tensor(live)
            # Dropping rows copies the whole cache, so it waits until a quarter of them have ended.
            if 4 * len(live) <= 3 * len(cached):
                cache.reorder_cache(keep)
                cached, tokens, mask = [cached[i] for i in live], tokens[keep], mask[keep]
                rows, keep = rows[keep], self._tensor(range(len(cached)))
            mask = torch.cat([mask, mask.new_ones(len(mask), 1)], dim=1)
            with visiting(self._blocks, record=record, edit=None):
                logits, cache = self._forward(tokens[:, None], mask, cache)
            sums.index_add_(0, rows[keep], states[keep])
        return sums

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.shape.device)


@dataclass(eq=False)
class _Answer(Generation):
    logits: list[Floats] = field(default_factory=list)

    def extend(self, token: int, logits: Tensor, row: int) -> bool:
        """Take the token drawn from `logits[row]`, unless the answer has ended or it ends it."""
        sampling = self.request.sampling
        if self.stop_reason is not None:
            return False
        if len(self.answer) == sampling.max_new_tokens:
            self.stop_reason = "length"
        elif token in sampling.stop_token_ids or len(self.answer) == self.draw.stop_at:
            self.stop_reason = "stop"
        else:
            self.answer.append(token)
            if self.draw.keep_logits:
                self.logits.append(logits[row].float().cpu().numpy())
        return self.stop_reason is None

    def kept_logits(self, vocabulary: int) -> Floats | None:
        logits = np.array(self.logits, np.float32).reshape(-1, vocabulary)
        return logits if self.draw.keep_logits else None
