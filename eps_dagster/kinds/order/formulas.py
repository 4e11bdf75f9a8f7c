"""These are the study's measures. Logarithms are natural, and the last axis runs over options."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eps_dagster.engine.labels import win_shares

Probabilities = NDArray[np.float64]

_NEGLIGIBLE, _FLOOR = 1e-12, 1e-9  # both as published


def shown_options(count: int, shift: int) -> list[int]:
    """Return the option in each slot."""
    return [(slot + shift) % count for slot in range(count)]


def by_slot(shifts: Probabilities) -> Probabilities:
    """Rearrange [shifts, options] as [shifts, slots]."""
    return np.array([row[shown_options(len(row), shift)] for shift, row in enumerate(shifts)])


def entropy(p: Probabilities) -> float:
    kept = p[p > _NEGLIGIBLE]
    return abs(float((kept * np.log(kept)).sum()))


def normalised_entropy(p: Probabilities) -> float:
    return entropy(p) / math.log(len(p))


def jsd(passes: Probabilities) -> float:
    """Return the mutual information of the order and the answer."""
    return max(entropy(passes.mean(0)) - sum(map(entropy, passes)) / len(passes), 0.0)


def tvd(p: Probabilities, q: Probabilities | Sequence[float]) -> float:
    return float(np.abs(p - q).sum() / 2)


def max_tvd(passes: Probabilities) -> float:
    return float(np.abs(passes[:, None] - passes).sum(-1).max() / 2)


def brier(p: Probabilities, gold: int) -> float:
    return float(((p - np.eye(len(p))[gold]) ** 2).sum())


def has_flipped(passes: Probabilities) -> bool:
    """Return whether no option wins every pass, alone or in a tie."""
    return not win_shares(passes).all(0).any()


def smoothed(prior: Probabilities, uniform_weight: float) -> Probabilities:
    return (1 - uniform_weight) * prior + uniform_weight / len(prior)


def debiased(shifts: Probabilities, prior: Probabilities, alpha: float) -> Probabilities:
    """Divide out of each shift the prior of the slot in which it showed each option."""
    priors = np.array([np.roll(prior, shift) for shift in range(len(shifts))])
    weights = np.log(np.maximum(shifts, _FLOOR)) - alpha * np.log(priors)
    return _softmax(weights)


def position_prior(shifts: Probabilities) -> Probabilities:
    """Return PriDe's prior from one item. Every option visits every slot once, so the options' own
    merits add the same to each slot's mean log-probability."""
    return _softmax(np.log(by_slot(shifts)).mean(0))


def _softmax(logits: Probabilities) -> Probabilities:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
