"""Time our general path and transformers' own continuous batching on the engine's workload."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import torch
from transformers import GenerationConfig

from eps_dagster.engine.interface import Request
from eps_dagster.engine.static import StaticEngine

TIMED_STEPS = 6


def time_general_path(
    model: Any, requests: Sequence[Request], max_rows: int | None = None
) -> float:
    """Return tokens a second, extrapolated from a few steps halfway through each static batch.

    That favours it: rows leave the moment that they end, and the batch need not fit at full length.
    """
    engine = StaticEngine(model, max_rows=max_rows, reason="it is being timed")
    rows = [(request, draw) for request in requests for draw in request.draws]
    size, seconds, ticks = engine.batch_rows(), 0.0, []

    def tick(*_: Any) -> None:
        if model.device.type == "cuda":
            torch.cuda.synchronize()
        ticks.append(time.perf_counter())

    for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
        steps = max(draw.stop_at or 0 for _, draw in batch)
        running = [row for row in batch if (row[1].stop_at or 0) > steps // 2]
        halfway = [
            replace(
                request,
                token_ids=request.token_ids + (0,) * (steps // 2),
                sampling=replace(request.sampling, max_new_tokens=TIMED_STEPS),
                draws=tuple(replace(draw, stop_at=None) for _, draw in own),
            )
            for request, own in groupby(running, key=lambda row: row[0])
        ]
        ticks.clear()
        with model.register_forward_pre_hook(tick):
            list(engine.generate(halfway))
        if engine.batch_rows() < size:  # memory ran out
            return time_general_path(model, requests, size // 2)
        prefill_s, *step_s = (after - before for before, after in pairwise(ticks))
        longest = max(len(request.token_ids) for request in halfway)
        seconds += prefill_s * (1 - steps // 2 / longest) + steps * statistics.median(step_s)
    return sum(draw.stop_at or 0 for _, draw in rows) / seconds


def time_transformers_batching(
    model: Any, requests: Sequence[Request], limit_s: float
) -> dict[str, Any]:
    """It takes the best attention that is installed, and neither patches nor keeps states. After
    `limit_s`, the tokens that are left are extrapolated at the rate of the latest half."""
    config = GenerationConfig(do_sample=True, top_k=0, eos_token_id=-1, pad_token_id=0)
    rows = [(request, draw) for request in requests for draw in request.draws]
    total, counts, progress = sum(draw.stop_at or 0 for _, draw in rows), {}, []
    with model.continuous_batching_context_manager(generation_config=config) as manager:
        attention, start, done = model.config._attn_implementation, time.perf_counter(), 0
        for request, draw in rows:
            tokens = list(request.token_ids)
            manager.add_request(tokens, draw.key, max_new_tokens=draw.stop_at, streaming=True)
        while (seconds := time.perf_counter() - start) < limit_s and done < total:
            if result := manager.get_result(timeout=1):
                if result.error:
                    raise RuntimeError(result.error)
                done += len(result.generated_tokens) - counts.get(result.request_id, 0)
                counts[result.request_id] = len(result.generated_tokens)
                progress.append((time.perf_counter() - start, done))
        for _, draw in rows:
            manager.cancel_request(draw.key)
    if done < total:
        then, done_then = next(point for point in progress if point[0] > seconds / 2)
        seconds += (total - done) * (seconds - then) / (done - done_then)
    # Until every row has started, the rate is mostly that of prefill, and too low.
    shares = {"share_run": done / total, "share_started": len(counts) / len(rows)}
    return {"tokens_per_s": total / seconds, **shares, "attention": attention}
