"""These types go into an engine and come out of it. This module imports no torch.

A *state* is a decoder block's output at one position: the whole residual stream, and for the last
block the value before the final norm. Positions count real tokens from 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
StopReason = Literal["stop", "length"]


@dataclass(frozen=True, eq=False)
class Edit:
    """An edit changes one prompt position's states, once, during prefill."""

    position: int
    layers: tuple[int, ...]
    vectors: Floats  # [len(layers), hidden], float32; cast when injected
    mode: Literal["replace", "add"] = "replace"


@dataclass(frozen=True)
class Sampling:
    """These settings alone shape a draw. There is no top-k, top-p or penalty, whatever the
    checkpoint ships: tokens come from the full softmax."""

    temperature: float  # 0 is greedy
    max_new_tokens: int  # a stop token counts as one
    stop_token_ids: tuple[int, ...]


@dataclass(frozen=True)
class Draw:
    key: str  # the caller's name for the rollout
    stream: int  # 63 bits. With the step number, it alone decides the sampling noise.
    keep_logits: bool = False  # for parity checks
    # For timing: the first stop token is drawn after this many tokens. Only the sampler is told.
    stop_at: int | None = None


@dataclass(frozen=True, eq=False)
class Request:
    """A request is one prefill, which all of its draws share."""

    token_ids: tuple[int, ...]
    edit: Edit | None
    sampling: Sampling
    draws: tuple[Draw, ...]
    first_read: int | None = None  # from here on, no token may come from another's prefill


@dataclass(eq=False)
class Generation:
    """An engine keeps one for each draw, until the draw ends and becomes a rollout."""

    request: Request
    draw: Draw
    answer: list[int] = field(default_factory=list)
    stop_reason: StopReason | None = None


@dataclass(frozen=True, eq=False)
class Rollout:
    key: str
    token_ids: tuple[int, ...]  # without the stop token
    stop_reason: StopReason
    answer_state: Floats  # [layers, hidden], float32: the mean over token_ids; zeros if none
    # Proof that the edit landed: over its layers, the largest relative distance between the state
    # that it should have left and the one that the next layer received. None without an edit.
    injection_error: float | None
    logits: Floats | None = None  # [token_ids, vocabulary]: what each was drawn from, if kept


@dataclass(frozen=True, eq=False)
class Reading:
    """A reading asks for a prompt's states or next-token probabilities, without generating."""

    token_ids: tuple[int, ...]
    edit: Edit | None = None
    positions: tuple[int, ...] = ()
    candidates: tuple[int, ...] | Literal["all"] = ()  # next tokens whose probability is wanted


@dataclass(frozen=True, eq=False)
class Readout:
    states: Floats  # [positions, layers, hidden], float32, as the next layer received them
    logprobs: Floats  # [candidates], float32, normalised over the whole vocabulary


@dataclass(frozen=True, eq=False)
class Continuation:
    """A continuation asks for the likelihood of a given answer, of one token or more."""

    token_ids: tuple[int, ...]
    edit: Edit | None
    answer: tuple[int, ...]


class Engine(Protocol):
    """An engine holds one loaded model. It serves one call at a time, from any thread."""

    def generate(self, requests: Iterable[Request]) -> Iterator[Rollout]:
        """Take requests as room frees up, and give each rollout as it ends, in any order."""

    def read(self, readings: Iterable[Reading]) -> Iterator[Readout]:
        """Yield one readout per reading, in order, through the prefill that `generate` uses."""

    def score(self, continuations: Iterable[Continuation]) -> Iterator[Floats]:
        """Yield for each, in order, the log-probability of every token of its answer."""

    def release(self) -> None:
        """Give back all memory but the weights'. The next call takes what it needs again."""

    def describe(self) -> dict[str, str]:
        """Return the `path`, `device`, `dtype` and `kernels`, and a `note` if there is one."""


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """Return the length of the common prefix."""
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
