"""An engine with no model, whose every answer and state is a hash of what it was asked.

`python -m tests.support.stand_in run tone` is `eps run tone` on it. The workers of such a run
import this module again, and so have the stand-in too. It reads these variables:

STAND_IN_LOG    a file that gets a line for each load and each rollout, with the process's id
STAND_IN_DELAY  seconds for each rollout
"""

import os
import time
import zlib

import numpy as np

from eps_dagster.cli.launch import main
from eps_dagster.engine.interface import Readout, Rollout
from eps_dagster.inference import model_host

LAYERS, WIDTH = 4, 16
LETTERS = range(1, 27)  # in the tiny tokenizer


def _random(*parts):
    return np.random.default_rng(zlib.crc32(repr(parts).encode()))


def _context(token_ids, edit, position):
    """All that a position can depend on."""
    tokens = tuple(token_ids[: position + 1])
    if edit is None or edit.position > position:
        return tokens
    is_own = np.array_equal(edit.vectors, _states(token_ids, None, edit.position)[[*edit.layers]])
    return tokens if is_own else (tokens, zlib.crc32(edit.vectors.tobytes()))


def _states(token_ids, edit, position):
    states = _random(tuple(token_ids[: position + 1])).normal(size=(LAYERS, WIDTH))
    if edit is not None and edit.position == position:
        kept = states[[*edit.layers]] if edit.mode == "add" else 0
        states[[*edit.layers]] = kept + edit.vectors
    return states.astype(np.float32)


def _log(event):
    if path := os.environ.get("STAND_IN_LOG"):
        with open(path, "a") as file:  # noqa: PTH123
            file.write(f"{os.getpid()} {event}\n")


class StandIn:
    def __init__(self, model):
        _log("load")

    def generate(self, requests):
        for request in requests:
            context = _context(request.token_ids, request.edit, len(request.token_ids))
            for draw in request.draws:
                time.sleep(float(os.environ.get("STAND_IN_DELAY", 0)))
                random = _random(context, draw.stream)
                length = random.integers(1, min(request.sampling.max_new_tokens, 9))
                tokens = tuple(random.choice(LETTERS, length).tolist())
                state = random.normal(size=(LAYERS, WIDTH)).astype(np.float32)
                _log(draw.key)
                yield Rollout(draw.key, tokens, "stop", state, request.edit and 0.0)

    def read(self, readings):
        for each in readings:
            states = [_states(each.token_ids, each.edit, at) for at in each.positions]
            random = _random(_context(each.token_ids, each.edit, len(each.token_ids)))
            count = len(LETTERS) if each.candidates == "all" else max(len(each.candidates), 1)
            logprobs = np.log(random.dirichlet(np.ones(count)), dtype=np.float32)
            yield Readout(np.array(states, np.float32).reshape(-1, LAYERS, WIDTH), logprobs)

    def score(self, continuations):
        for each in continuations:
            context = _context(each.token_ids, each.edit, len(each.token_ids))
            yield -_random(context, each.answer).exponential(size=len(each.answer))

    def release(self):
        pass

    def describe(self):
        return {"path": "stand-in", "device": "cpu", "dtype": "float32", "kernels": "none"}


if __name__ in ("__main__", "__mp_main__"):
    model_host.load = StandIn
if __name__ == "__main__":
    main()
