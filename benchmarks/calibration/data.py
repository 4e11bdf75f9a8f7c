"""Simulated effects with a known mean, in the shapes that judged answers give."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Shape = Callable[[Generator, float, int, int], Floats]  # a mean, carriers, and values in each


def binary(rng: Generator, mean: float, carriers: int, each: int) -> Floats:
    """One answer's score of 0 or 1. Two of one carrier correlate by 1/3."""
    rates = rng.beta(2 * mean, 2 * (1 - mean), (carriers, 1)) if 0 < mean < 1 else mean
    return (rng.random((carriers, each)) < rates).astype(np.float64)


def by_carrier(rng: Generator, mean: float, carriers: int, each: int) -> Floats:
    """A patch that works fully on some carriers, and not at all on the rest."""
    return (rng.random((carriers, 1)) < mean) + rng.normal(0, 0.02, (carriers, each))


def graded(rng: Generator, mean: float, carriers: int, each: int) -> Floats:
    return mean + rng.normal(0, 0.15, (carriers, 1)) + rng.normal(0, 0.25, (carriers, each))


def skewed(rng: Generator, mean: float, carriers: int, each: int) -> Floats:
    """With a long upper tail, as a ratio or a log-probability has."""
    return mean * rng.exponential(1, (carriers, 1)) * rng.gamma(4, 1 / 4, (carriers, each))


SHAPES: dict[str, Shape] = {
    "0 or 1": binary,
    "whole carriers": by_carrier,
    "graded": graded,
    "skewed": skewed,
}
