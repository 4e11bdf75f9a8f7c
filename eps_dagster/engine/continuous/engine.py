"""The loop that joins the scheduler to the runner."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import islice

import torch
from transformers import PreTrainedModel

from eps_dagster.engine.base import ModelEngine, make_readouts, watched_sites
from eps_dagster.engine.continuous.decoder import Decoder
from eps_dagster.engine.continuous.kernels import Kernels, choose_kernels
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Scheduler
from eps_dagster.engine.continuous.sizing import TUNING, Tuning, default_budget, fit
from eps_dagster.engine.continuous.weights import Weights
from eps_dagster.engine.interface import Draw, Reading, Readout, Request, Rollout, Sampling

Turn = Callable[[], AbstractContextManager[None]]

READINGS_AT_ONCE = 32


class ContinuousEngine(ModelEngine):
    """Rows join and leave a running batch. Memory is taken, and graphs made, on the first call."""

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
        weights = Weights.of(model)
        tuning = tuning or TUNING[self.shape.device.type]
        self._tuning = replace(tuning, max_rows=max_rows or tuning.max_rows)
        self._kernels = kernels or choose_kernels(weights, self.shape)
        self._decoder = Decoder(weights, self._kernels.pointwise, self._kernels.mixing)
        self._cache_bytes = cache_bytes
        self._runner: Runner | None = None
        self._current_call = object()

    def describe(self) -> dict[str, str]:
        kernels = self._kernels
        path = "fast" if kernels.use_graphs else "continuous"
        note = {"note": kernels.note} if kernels.note else {}
        return {"path": path, **self._placement(), "kernels": kernels.name, **note}

    def batch_rows(self) -> int:
        runner = self._runner or self._begin_call()[0]
        return runner.capacity.rows

    def release(self) -> None:
        self._runner, self._current_call = None, object()
        gc.collect()
        torch.cuda.empty_cache()

    def generate(self, requests: Iterable[Request]) -> Iterator[Rollout]:
        runner, turn = self._begin_call()
        # A recurrent state exists only for a row's last token, so it cannot be entered midway.
        reuse_prefixes = not self._decoder.weights.is_recurrent
        scheduler = Scheduler(runner.capacity, reuse_prefixes=reuse_prefixes)
        source = map(self.shape.check_request, requests)
        steps = self._tuning.burst
        ended: Iterable[Rollout] = ()
        while True:
            with turn():
                runner.park(scheduler.reserve(steps))
                # Longest first, so that no long row is left to attend alone at the end of a kernel.
                rows = sorted(scheduler.running, key=lambda row: -row.length)
                burst = runner.decode(rows, steps) if rows else None
            # The device is busy from here on, whatever the caller does with its time.
            yield from ended
            scheduler.fill(source)
            if scheduler.is_idle:
                return
            with turn():
                runner.start(scheduler.admit())
                drawn = burst.wait().tolist() if burst else []
                ended = runner.collect(scheduler.advance(rows, drawn))

    def read(self, readings: Iterable[Reading]) -> Iterator[Readout]:
        runner, turn = self._begin_call()
        source = map(self.shape.check_reading, readings)
        queue: list[Reading] = []
        while queue := [*queue, *islice(source, READINGS_AT_ONCE - len(queue))]:
            # Reused pages hold no states to read, so every token runs.
            scheduler = Scheduler(runner.capacity, reuse_prefixes=False)
            scheduler.fill(map(_as_request, queue))
            admissions = scheduler.admit()
            taken, queue = queue[: len(admissions)], queue[len(admissions) :]
            with turn():
                taps, logits = runner.prefill(admissions, watched_sites(taken))
                readouts = make_readouts(taken, taps.states(), logits)
            yield from readouts

    def _begin_call(self) -> tuple[Runner, Turn]:
        """A call takes the cache over from any earlier one, which may have been abandoned.

        It works in turns, because torch's modes belong to the thread and must not span a `yield`.
        """
        call = self._current_call = object()
        device = self.shape.device

        @contextmanager
        def turn() -> Iterator[None]:
            if self._current_call is not call:
                raise RuntimeError("The engine serves one call at a time, and a later one began.")
            index = device.index if device.type == "cuda" else -1
            with torch.inference_mode(), torch.cuda.device(index):
                yield

        with turn():
            self._runner = self._runner or self._make_runner()
        self._runner.forget_rows()
        return self._runner, turn

    def _make_runner(self) -> Runner:
        sizes = self._decoder.weights, self.shape, self._tuning
        return Runner(
            self._decoder,
            self.shape,
            fit(*sizes, self._cache_bytes or default_budget(*sizes)),
            prefill_tokens=self._tuning.prefill_tokens,
            use_graphs=self._kernels.use_graphs,
        )


def _as_request(reading: Reading) -> Request:
    return Request(reading.token_ids, reading.edit, Sampling(0.0, 0, ()), (Draw("", 0),))
