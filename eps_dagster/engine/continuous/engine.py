"""The continuous engine's loop joins the scheduler to the runner."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import groupby, islice
from typing import TypeVar

import torch
from transformers import PreTrainedModel

from eps_dagster.engine.base import ModelEngine, make_readouts, placement
from eps_dagster.engine.continuous.decoder import Decoder
from eps_dagster.engine.continuous.kernels import Kernels
from eps_dagster.engine.continuous.layers import Attention
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Admission, Capacity, Scheduler
from eps_dagster.engine.continuous.sizing import TUNING, Tuning, default_budget, fit
from eps_dagster.engine.interface import (
    Continuation,
    Draw,
    Edit,
    Floats,
    Reading,
    Readout,
    Request,
    Rollout,
    Sampling,
    with_answer,
)
from eps_dagster.engine.taps import Taps
from eps_dagster.errors import InputError

Item = TypeVar("Item")
DeviceContext = Callable[[], AbstractContextManager[None]]

READINGS_AT_ONCE = 32


class ContinuousEngine(ModelEngine):
    """Rows join and leave a running batch. Memory is taken, and graphs made, on the first call.

    Making one raises `Unsupported` for a model that it would not compute exactly.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        *,
        max_rows: int | None = None,
        cache_bytes: int | None = None,
        tuning: Tuning | None = None,
        kernels: Kernels | None = None,
    ) -> None:
        super().__init__(model)
        tuning = tuning or TUNING[self.shape.device.type]
        self._tuning = replace(tuning, max_rows=max_rows or tuning.max_rows)
        self._decoder = Decoder(model, self.shape, kernels)
        self.layers = self._decoder.layers
        self._cache_bytes = cache_bytes
        self._runner: Runner | None = None
        self._current_call = object()

    def describe(self) -> dict[str, str]:
        kernels = self._decoder.kernels
        path = "fast" if kernels.use_graphs else "continuous"
        note = {"note": kernels.note} if kernels.note else {}
        return {"path": path, **placement(self.model), "kernels": kernels.name, **note}

    def batch_rows(self) -> int:
        runner = self._runner or self._begin_call()[0]
        return runner.capacity.rows

    def windows(self) -> set[int]:
        layers = self.layers
        return {each.window for each in layers if isinstance(each, Attention) and each.window}

    def release(self) -> None:
        self._runner, self._current_call = None, object()
        if self.shape.device.type == "cuda":
            # An abandoned call may hold the cache in a cycle, and the cache is most of the GPU.
            gc.collect()
            torch.cuda.empty_cache()

    def generate(self, requests: Iterable[Request]) -> Iterator[Rollout]:
        # A request with more edits of its answer than there is room for waits until the batch has
        # run dry, and the memory is then divided anew.
        depth = self._runner.capacity.answer_depth if self._runner else 0

        def deepest_so_far(request: Request) -> int:
            nonlocal depth
            return (depth := max(depth, request.answer_depth))

        for needed, run in groupby(map(self.shape.check_request, requests), key=deepest_so_far):
            yield from self._generate(run, needed)

    def _generate(self, source: Iterator[Request], answer_depth: int) -> Iterator[Rollout]:
        runner, on_device = self._begin_call(answer_depth)
        scheduler = self._scheduler(runner)
        steps = self._tuning.burst
        ended: Iterable[Rollout] = ()
        while True:
            with on_device():
                runner.save_evicted(scheduler.reserve(steps))
                # Longest first, so that no long row is left to attend alone at the end of a kernel.
                rows = sorted(scheduler.running, key=lambda row: -row.length)
                burst = runner.decode(rows, steps) if rows else None
            # The device is busy from here on, whatever the caller does with its time.
            yield from ended
            scheduler.fill(source)
            if scheduler.is_idle:
                return
            with on_device():
                runner.start(scheduler.admit())
                drawn = burst.wait().tolist() if burst else []
                ended = runner.collect(scheduler.advance(rows, drawn))

    def read(self, readings: Iterable[Reading]) -> Iterator[Readout]:
        runner, on_device = self._begin_call()
        for is_plain, run in groupby(map(self.shape.check_reading, readings), key=_is_plain):
            yield from (self._read_plain if is_plain else self._read_tapped)(runner, on_device, run)

    def _read_plain(
        self, runner: Runner, on_device: DeviceContext, source: Iterator[Reading]
    ) -> Iterator[Readout]:
        for taken in _batches(source, runner.capacity):
            order = sorted(range(len(taken)), key=lambda index: taken[index].token_ids)
            in_order = [taken[index] for index in order]
            with on_device():
                last = runner.prefill_together([reading.token_ids for reading in in_order])
                logits = self._decoder.float32_logits(last)
                untapped = Taps(self.shape, [()] * len(in_order), in_order)
                readouts = dict(zip(order, make_readouts(in_order, untapped, logits), strict=True))
            yield from map(readouts.__getitem__, range(len(taken)))

    def _read_tapped(
        self, runner: Runner, on_device: DeviceContext, source: Iterator[Reading]
    ) -> Iterator[Readout]:
        for taken, admissions in self._prefill_groups(runner, source, _reading_request):
            with on_device():
                taps, last = runner.prefill(admissions, taken)
                readouts = make_readouts(taken, taps, self._decoder.float32_logits(last))
            yield from readouts

    def score(self, continuations: Iterable[Continuation]) -> Iterator[Floats]:
        runner, on_device = self._begin_call()
        source = map(self.shape.check_continuation, continuations)
        for taken, admissions in self._prefill_groups(runner, source, _scoring_request):
            answers = [each.answer for each in taken]
            with on_device():
                logprobs = runner.score(admissions, answers).cpu()
            yield from (part.numpy() for part in logprobs.split(list(map(len, answers))))

    def _prefill_groups(
        self, runner: Runner, source: Iterator[Item], as_request: Callable[[Item], Request]
    ) -> Iterator[tuple[list[Item], list[Admission]]]:
        queue: list[Item] = []
        while queue := [*queue, *islice(source, READINGS_AT_ONCE - len(queue))]:
            scheduler = self._scheduler(runner)
            scheduler.fill(map(as_request, queue))
            admissions = scheduler.admit()
            yield queue[: len(admissions)], admissions
            del queue[: len(admissions)]

    def _scheduler(self, runner: Runner) -> Scheduler:
        # A recurrent state exists only for a row's last token, so it cannot be entered midway.
        return Scheduler(runner.capacity, reuse_prefixes=not runner.cache.recurrences)

    def _begin_call(self, answer_depth: int = 0) -> tuple[Runner, DeviceContext]:
        """A call takes the cache over from any earlier one, which may have been abandoned.

        It works in `on_device()` blocks: torch's modes are per thread, and must not span a `yield`.
        """
        if self._runner and self._runner.capacity.answer_depth < answer_depth:
            self.release()
        call = self._current_call = object()
        device = self.shape.device

        @contextmanager
        def on_device() -> Iterator[None]:
            if self._current_call is not call:
                raise RuntimeError("The engine serves one call at a time, and a later one began.")
            index = device.index if device.type == "cuda" else -1
            with torch.inference_mode(), torch.cuda.device(index):
                yield

        with on_device():
            self._runner = self._runner or self._make_runner(answer_depth)
        self._runner.forget_rows()
        return self._runner, on_device

    def _make_runner(self, answer_depth: int) -> Runner:
        decoder, shape, tuning = self._decoder, self.shape, self._tuning
        budget = self._cache_bytes or default_budget(self.model, shape, tuning)
        capacity = fit(self.layers, shape, tuning, budget, answer_depth)
        return Runner(decoder, shape, capacity, tuning.prefill_tokens)


def _is_plain(reading: Reading) -> bool:
    return not reading.edits and not reading.positions


def _batches(readings: Iterator[Reading], capacity: Capacity) -> Iterator[list[Reading]]:
    """Yield as many readings at a time as would fit if they shared nothing."""
    batch: list[Reading] = []
    free = capacity.pages
    for reading in readings:
        if (pages := -(-len(reading.token_ids) // capacity.page_size)) > capacity.pages:
            raise InputError(
                f"A prompt of {len(reading.token_ids)} tokens does not fit in the "
                f"{capacity.tokens} that there is memory for. Free some memory."
            )
        if pages > free or len(batch) == capacity.rows:
            yield batch
            batch, free = [], capacity.pages
        batch.append(reading)
        free -= pages
    yield batch


def _reading_request(reading: Reading) -> Request:
    # Reused pages hold no states, and states that are compared must be rounded alike.
    return _prefill_only(reading.token_ids, reading.edits, 0 if reading.positions else None)


def _scoring_request(each: Continuation) -> Request:
    return _prefill_only(*with_answer(each, each.answer[:-1]), len(each.token_ids) - 1)


def _prefill_only(
    token_ids: tuple[int, ...], edits: tuple[Edit, ...], first_read: int | None
) -> Request:
    return Request(token_ids, edits, Sampling(0.0, 0, ()), (Draw("", 0),), first_read)
