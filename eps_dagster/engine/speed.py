"""Measure an engine's speed on its own weights and device."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from eps_dagster.engine.base import ModelEngine
from eps_dagster.engine.interface import Draw, Edit, Reading, Request, Sampling

# The most rows, their context and the steps that they take. On a GPU, the context is what lies
# behind an average token of the published study: long answers supply most of the tokens.
WORKLOADS = {"cpu": (32, 48, 32), "cuda": (384, 1200, 256)}
PREFILLED_SHARE = 4  # prefill alone is timed on one prompt in this many


@dataclass(frozen=True)
class Speed:
    rollouts: int
    tokens: int  # of answers. The time covers prefill, patching and answer states as well.
    seconds: float

    @property
    def tokens_per_s(self) -> float:
        return self.tokens / self.seconds


@dataclass(frozen=True)
class Rates:
    tokens_per_s: float  # of answers, with their states
    prompt_tokens_per_s: float
    lone_step_s: float  # with one row, as while the last long answers finish
    static_rows: int | None  # of a batch that no row joins until all have ended


def measure_rates(engine: ModelEngine) -> Rates:
    """Time a full batch of patched rows under way, and one alone. Tell prefill from decode."""
    most_rows, context, steps = WORKLOADS[engine.shape.device.type]
    context = min(context, (engine.shape.context or context + steps) - steps)
    rows = min(engine.batch_rows(), most_rows)
    few = -(-rows // PREFILLED_SHARE)
    warm_up(engine)
    prefill, whole, lone = (
        time_generation(engine, timed_requests(engine, [length] * n, np.full((n, 1), cap), cap))
        for n, length, cap in ((few, context, 1), (rows, context, steps), (1, 1, steps))
    )
    prefill_s = prefill.seconds * rows / few
    # The floor keeps a pause in the first run from leaving the second no time.
    decode_s = max(whole.seconds - prefill_s, whole.seconds * steps / (context + steps))
    return Rates(
        tokens_per_s=whole.tokens / decode_s,
        prompt_tokens_per_s=rows * context / prefill_s,
        lone_step_s=lone.seconds / lone.tokens,
        static_rows=engine.batch_rows() if engine.describe()["path"] == "general" else None,
    )


def warm_up(engine: ModelEngine) -> None:
    """Take the memory, and compile whatever is compiled on first use."""
    time_generation(engine, timed_requests(engine, [16, 24], np.full((2, 2), 2), cap=2))


def time_generation(engine: ModelEngine, requests: Iterable[Request]) -> Speed:
    start = time.perf_counter()
    lengths = [len(rollout.token_ids) for rollout in engine.generate(requests)]
    return Speed(len(lengths), sum(lengths), time.perf_counter() - start)


def timed_requests(
    engine: ModelEngine, prompt_lengths: Sequence[int], answer_lengths: np.ndarray, cap: int
) -> list[Request]:
    """Return random prompts, patched in all layers at their end or their middle in turn. Answers
    are sampled at temperature 1, and stop at `answer_lengths` [prompts, draws] and nowhere else."""
    shape, random = engine.shape, np.random.default_rng(0)

    def prompt(length: int) -> tuple[int, ...]:
        return tuple(random.integers(shape.vocabulary, size=length).tolist())

    (donors,) = engine.read([Reading(prompt(16), positions=tuple(range(8, 16)))])
    sampling = Sampling(1.0, cap, stop_token_ids=(shape.vocabulary,))  # never drawn by chance
    requests = []
    for index, (length, stops) in enumerate(zip(prompt_lengths, answer_lengths, strict=True)):
        position = length // 2 if index % 2 else length - 1
        edit = Edit((position,), tuple(range(shape.layers)), donors.states[index % 8])
        draws = tuple(
            Draw(f"{index}/{draw}", index * len(stops) + draw, stop_at=int(stop))
            for draw, stop in enumerate(stops)
        )
        requests.append(Request(prompt(length), (edit,), sampling, draws))
    return requests
