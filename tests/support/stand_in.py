"""An engine with no model, whose every answer and state is a hash of what it was asked.

`python -m tests.support.stand_in run tone` is `eps run tone` on it. The workers of such a run
import this module again, and so have the stand-in too. It reads these variables:

STAND_IN_LOG    a file that gets a line for each load and each rollout, with the process's id
STAND_IN_DELAY  seconds for each rollout
STAND_IN_FAULT  what befalls the GPU workers. It needs the log.
                hang       each blocks for ever at its first rollout
                die_busy   the first to reach a rollout is killed in it, once another has one too
                die_idle   all are killed, once, between two assets
"""

import multiprocessing
import os
import signal
import threading
import time
import zlib
from pathlib import Path

import numpy as np

from eps_dagster.cli.launch import main
from eps_dagster.engine.interface import Readout, Rollout
from eps_dagster.execution.gpu_workers import GpuWorkers
from eps_dagster.inference import model_host
from tests.support.syncing import sync_nothing

LAYERS, WIDTH = 4, 16
LETTERS = range(1, 27)  # in the tiny tokenizer


def _random(*parts):
    return np.random.default_rng(zlib.crc32(repr(parts).encode()))


def _context(token_ids, edits, position):
    """All that a position can depend on."""
    changes = []
    for edit in edits:
        for at, vectors in _vectors_by_position(edit).items():
            is_own = np.array_equal(vectors, _states(token_ids, (), at)[[*edit.layers]])
            if at <= position and not is_own:
                changes.append(zlib.crc32(vectors.tobytes()))
    tokens = tuple(token_ids[: position + 1])
    return (tokens, *changes) if changes else tokens


def _vectors_by_position(edit):
    each = np.broadcast_to(edit.vectors, (len(edit.positions), len(edit.layers), WIDTH))
    return dict(zip(edit.positions, each, strict=True))


def _states(token_ids, edits, position):
    states = _random(tuple(token_ids[: position + 1])).normal(size=(LAYERS, WIDTH))
    for edit in edits:
        if position in edit.positions:
            kept = 0 if edit.operation == "replace" else states[[*edit.layers]]
            states[[*edit.layers]] = kept + _vectors_by_position(edit)[position]
    return states.astype(np.float32)


def _log(event):
    if path := os.environ.get("STAND_IN_LOG"):
        with open(path, "a") as file:  # noqa: PTH123
            file.write(f"{os.getpid()} {event}\n")


def _is_first_to_die():
    try:
        Path(os.environ["STAND_IN_LOG"] + ".died").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _fail_in_a_rollout():
    fault = os.environ.get("STAND_IN_FAULT")
    if fault == "hang":
        threading.Event().wait()
    if fault == "die_busy" and _is_first_to_die():
        log = Path(os.environ["STAND_IN_LOG"])
        while sum(not line.endswith(" load") for line in log.read_text().splitlines()) < 2:
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGKILL)


def _killing_idle_workers(on):
    def kill_first(*arguments):
        if (workers := multiprocessing.active_children()) and _is_first_to_die():
            for worker in workers:
                worker.kill()
                while worker.is_alive():
                    time.sleep(0.02)
        return on(*arguments)

    return kill_first


class StandIn:
    def __init__(self, model):
        _log("load")

    def generate(self, requests):
        for request in requests:
            context = _context(request.token_ids, request.edits, len(request.token_ids))
            for draw in request.draws:
                time.sleep(float(os.environ.get("STAND_IN_DELAY", 0)))
                random = _random(context, draw.stream)
                length = random.integers(1, min(request.sampling.max_new_tokens, 9))
                tokens = tuple(random.choice(LETTERS, length).tolist())
                state = random.normal(size=(LAYERS, WIDTH)).astype(np.float32)
                _log(draw.key)
                _fail_in_a_rollout()
                yield Rollout(draw.key, tokens, "stop", state, 0.0 if request.edits else None)

    def read(self, readings):
        for each in readings:
            states = [_states(each.token_ids, each.edits, at) for at in each.positions]
            states = [np.mean(states, 0)] if each.averaged else states
            random = _random(_context(each.token_ids, each.edits, len(each.token_ids)))
            count = len(LETTERS) if each.candidates == "all" else max(len(each.candidates), 1)
            logprobs = np.log(random.dirichlet(np.ones(count)), dtype=np.float32)
            yield Readout(np.array(states, np.float32).reshape(-1, LAYERS, WIDTH), logprobs)

    def score(self, continuations):
        for each in continuations:
            context = _context(each.token_ids, each.edits, len(each.token_ids))
            yield -_random(context, each.answer).exponential(size=len(each.answer))

    def release(self):
        pass

    def describe(self):
        return {"path": "stand-in", "device": "cpu", "dtype": "float32", "kernels": "none"}


if __name__ in ("__main__", "__mp_main__"):
    model_host.load = StandIn
    sync_nothing()
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    if os.environ.get("STAND_IN_FAULT") == "die_idle":
        GpuWorkers.on = _killing_idle_workers(GpuWorkers.on)
    main()
