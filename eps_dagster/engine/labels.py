"""Read the probabilities of a few one-token answers to many prompts. This imports no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eps_dagster.engine.interface import Engine, Reading
from eps_dagster.errors import EpsError, InputError

TIE_TOLERANCE = 1e-12  # relative: equal terms that are summed in another order differ by less


@dataclass(frozen=True)
class Choice:
    token_ids: tuple[int, ...]  # the whole prompt, with any cue that begins the answer
    labels: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class LabelReadout:
    logprobs: NDArray[np.float64]  # [labels], normalised over the whole vocabulary

    def __post_init__(self) -> None:
        if not np.isfinite(self.logprobs).all():
            raise EpsError(
                "The model gave an answer no probability. Set its dtype to bfloat16 or float32."
            )

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Return the probabilities, normalised over the labels."""
        return np.exp(self.logprobs - np.logaddexp.reduce(self.logprobs))

    @property
    def mass(self) -> float:
        """Return the share of the whole distribution that the labels have."""
        return float(np.exp(self.logprobs).sum())


def win_shares(probabilities: ArrayLike) -> NDArray[np.float64]:
    """Return 1 for the likeliest along the last axis and 0 for the rest. Ties share the 1."""
    p = np.asarray(probabilities, np.float64)
    is_best = p >= p.max(-1, keepdims=True) * (1 - TIE_TOLERANCE)
    return is_best / is_best.sum(-1, keepdims=True)


def winner(probabilities: ArrayLike) -> int | None:
    """Return the index of the likeliest, or None if several tie."""
    shares = win_shares(probabilities)
    return int(shares.argmax()) if shares.max() == 1 else None


def label_tokens(encoded: Sequence[tuple[str, Sequence[int]]]) -> tuple[int, ...]:
    """Return each label's token. Raise `InputError` unless each has exactly one, of its own."""
    owners: dict[int, str] = {}
    for label, tokens in encoded:
        if len(tokens) != 1:
            raise InputError(
                f"The label {label!r} is {len(tokens)} tokens for this model, and must be one. "
                "Choose other labels."
            )
        if tokens[0] in owners:
            raise InputError(
                f"The labels {owners[tokens[0]]!r} and {label!r} are the same token for this "
                "model. Choose other labels."
            )
        owners[tokens[0]] = label
    return tuple(owners)


def read_labels(engine: Engine, choices: Sequence[Choice]) -> Iterator[tuple[int, LabelReadout]]:
    """Yield each choice's index and readout, in any order. Equal choices run once. The rest are
    sorted by their tokens, so that those with a common prefix share it in one batch."""
    places: dict[Choice, list[int]] = {}
    for index, choice in enumerate(choices):
        places.setdefault(choice, []).append(index)
    distinct = sorted(places, key=lambda choice: choice.token_ids)
    readings = (Reading(choice.token_ids, candidates=choice.labels) for choice in distinct)
    for choice, readout in zip(distinct, engine.read(readings), strict=True):
        found = LabelReadout(readout.logprobs.astype(np.float64))
        yield from ((index, found) for index in places[choice])
