"""Check that an engine computes what transformers does, on the weights and the device in use.

The engine samples some rollouts. Transformers then reads the same tokens twice: in float32, which
is the reference, and in the model's dtype, which shows how much error rounding alone brings.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from eps_dagster.engine.base import ModelEngine
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.interface import (
    INJECTION_LIMIT,
    Draw,
    Edit,
    Floats,
    Reading,
    Request,
    Rollout,
    Sampling,
)
from eps_dagster.engine.model_copy import sharing_weights
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.reference import Forced, in_float32, teacher_force
from eps_dagster.errors import EpsError, InputError, first_line

FLOAT32_NOISE = 2e-4  # allowed on top, since in float32 the plain pass is its own reference
KINDS = ("context-end", "prefix-end", "unpatched")
PAST_WINDOW = "past the window"
# A row past a wider window would take minutes on a CPU, or too much memory on a GPU. The check then
# runs on a copy of the model whose window is narrow.
WIDEST_WINDOW = {"cpu": 256, "cuda": 4096}
NARROW_WINDOW = 16
TRIES_WITH_EXPERTS = 3


class NoReferenceError(EpsError):
    """Transformers' own pass failed, which says nothing of the engine."""


@dataclass(frozen=True)
class Scope:
    """`rows` are pairs of prompt and answer lengths, and take the kinds of edit in turn. `slack` is
    how many times the plain pass's error is allowed."""

    rows: tuple[tuple[int, int], ...]
    slack: float
    fills_batch: bool = True


# A few rows estimate both errors roughly, and a false alarm would slow a run.
BRIEF = Scope(((13, 5), (18, 5), (9, 5)), slack=3.0, fills_batch=False)
SHORT = Scope(((24, 12), (70, 20), (9, 12), (65, 20), (31, 12), (40, 10)), slack=3.0)
FULL = Scope(
    ((63, 40), (1800, 256), (64, 24), (65, 72), (40, 48), (9, 130), (300, 17), (128, 33), (90, 64)),
    slack=1.5,
)
AT_LOAD = {"cpu": BRIEF, "cuda": SHORT}


@dataclass(frozen=True)
class Measure:
    name: str
    error: float  # the engine's, relative to the float32 reference
    plain_error: float  # the same, for transformers in the model's dtype
    limit: float

    @property
    def passed(self) -> bool:
        return self.error <= self.limit


@dataclass(frozen=True)
class Parity:
    measures: tuple[Measure, ...]

    @property
    def passed(self) -> bool:
        return all(measure.passed for measure in self.measures)


def check_parity(engine: ModelEngine, scope: Scope = SHORT, text: Sequence[int] = ()) -> Parity:
    """Compare logits, answer states and injection. Prompts are cut from the token ids in `text`,
    or are random without them. The engine's cache is released, to make room for the reference."""
    # In half precision, rounding can send a token to another expert. Where that befalls the engine
    # and not the plain pass it looks like a fault, but a fault comes back on other prompts.
    has_experts = any(".experts." in name for name, _ in engine.model.named_parameters())
    is_noisy = has_experts and _is_half_precision(engine)
    for seed in range(TRIES_WITH_EXPERTS if is_noisy else 1):
        if (parity := _compare_past_window(engine, scope, text, seed)).passed:
            break
    return parity


def _is_half_precision(engine: ModelEngine) -> bool:
    """A model's `dtype` is only its first weight's, which some keep in float32."""
    return any(weight.dtype != torch.float32 for weight in engine.model.parameters())


def _compare_past_window(
    engine: ModelEngine, scope: Scope, text: Sequence[int], seed: int
) -> Parity:
    window = max(engine.windows(), default=0)
    if window <= WIDEST_WINDOW[engine.shape.device.type]:
        try:
            return _compare(engine, scope, text, seed)
        except (InputError, torch.OutOfMemoryError):  # there is no room for so long a row
            if not window:
                raise
    engine.release()
    narrowed = sharing_weights(engine.model)
    narrowed.config.get_text_config().sliding_window = NARROW_WINDOW
    return _compare(ContinuousEngine(narrowed, max_rows=32), scope, text, seed)


def _compare(engine: ModelEngine, scope: Scope, text: Sequence[int], seed: int) -> Parity:
    rows = [(KINDS[index % len(KINDS)], *row) for index, row in enumerate(scope.rows)]
    if windows := engine.windows():
        rows.append((PAST_WINDOW, max(windows) * 5 // 4 + 4, scope.rows[0][1]))
    requests = _requests(engine, rows, text, seed)
    # The second half can start only as the filler rows end, while the first half is still running.
    # One filler leads, so that even a static batch of two holds prompts of unequal length.
    half = len(requests) // 2
    first, *fillers = _filler_rows(1 + engine.batch_rows() * scope.fills_batch)
    stream = [first, *requests[:half], *fillers, *requests[half:]]
    rollouts = {rollout.key: rollout for rollout in engine.generate(stream)}
    engine.release()

    # [requests, (engine, plain), (logits, answer states)]
    errors = np.array([_errors(engine, asked, rollouts[asked.draws[-1].key]) for asked in requests])
    kinds, measures = [kind for kind, _, _ in rows], []
    for kind in dict.fromkeys(kinds):
        own, plain = np.sqrt(np.mean(errors[np.array(kinds) == kind] ** 2, axis=0)).tolist()
        for column, quantity in enumerate(("logits", "answer states")):
            limit = scope.slack * plain[column] + FLOAT32_NOISE
            measures.append(Measure(f"{quantity}, {kind}", own[column], plain[column], limit))
    injection = max(rollout.injection_error or 0.0 for rollout in rollouts.values())
    return Parity((*measures, Measure("injection", injection, 0.0, INJECTION_LIMIT)))


def _requests(
    engine: ModelEngine, rows: Sequence[tuple[str, int, int]], text: Sequence[int], seed: int
) -> list[Request]:
    shape, random = engine.shape, np.random.default_rng(seed)
    source = np.array(text) if len(text) else random.integers(shape.vocabulary, size=4096)

    def prompt(length: int) -> tuple[int, ...]:
        start = random.integers(len(source))
        return tuple(source.take(range(start, start + length), mode="wrap").tolist())

    (donor,) = engine.read([Reading(prompt(12), positions=tuple(range(6, 12)))])
    requests = []
    for index, (kind, length, answer) in enumerate(rows):
        length = min(length, (shape.context or length + answer) - answer)
        position = {"context-end": length - 1, "prefix-end": length - min(length // 2, 8)}.get(kind)
        layers, states = tuple(range(shape.layers)), donor.states[index % len(donor.states)]
        edits = () if position is None else (Edit((position,), layers, states),)
        # The draw that is compared is the second, so that forking is checked too.
        draws = (Draw(f"{index}/first", 0), Draw(f"{index}/fork", index + 1, keep_logits=True))
        requests.append(Request(prompt(length), edits, Sampling(1.0, answer, ()), draws))
    return requests


def _filler_rows(rows: int) -> list[Request]:
    """Return short rows that fill the batch."""
    return [
        Request((0,), (), Sampling(1.0, 1 + first % 9, ()), (Draw(f"crowd/{first}", first),))
        for first in range(rows)
    ]


def _errors(engine: ModelEngine, request: Request, rollout: Rollout) -> list[list[float]]:
    assert rollout.logits is not None
    with quietly():
        plain = exact = teacher_force(engine.model, request, rollout.token_ids)
        if _is_half_precision(engine):
            exact = _reference(engine, request, rollout)
    return [
        [
            _distance(map(_centred, result.logits), map(_centred, exact.logits)),
            _distance(result.answer_state, exact.answer_state),
        ]
        for result in (Forced(rollout.answer_state, rollout.logits), plain)
    ]


def _reference(engine: ModelEngine, request: Request, rollout: Rollout) -> Forced:
    try:
        with in_float32(engine.model):
            return teacher_force(engine.model, request, rollout.token_ids)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # an optional kernel may take half precision alone
        raise NoReferenceError(
            f"parity cannot be checked, since the model fails in float32 ({first_line(error)})"
        ) from error


def _centred(logits: Floats) -> Floats:
    """The softmax ignores a common offset, which would otherwise dilute the error."""
    return logits - logits.mean()


def _distance(actual: Iterable[Floats], exact: Iterable[Floats]) -> float:
    """Return the root mean square of the rows' relative errors, so every layer and step counts. It
    goes row by row, because a long answer's logits come to gigabytes."""
    pairs = zip(actual, exact, strict=True)
    relative = [np.linalg.norm(row - right) / np.linalg.norm(right) for row, right in pairs]
    return float(np.sqrt(np.mean(np.square(relative))))
