"""Compute intervals for a mean over seeds and questions, where both are samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eps_dagster.stats import Scale, mean_interval
from eps_dagster.stats.means import t_quantile

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Spread:
    """A mean has an interval over questions and, given several seeds, over seeds and both."""

    mean: float
    by_question: Bounds | None = None
    by_seed: Bounds | None = None
    by_both: Bounds | None = None

    def columns(self) -> dict[str, float | None]:
        found = {"": self.by_both, "question_": self.by_question, "seed_": self.by_seed}
        return {
            f"{prefix}{end}": limit
            for prefix, bounds in found.items()
            for end, limit in zip(("lo", "hi"), bounds or (None, None), strict=True)
        }


def spread(
    values: NDArray[np.float64], stems: Sequence[str], scale: Scale, confidence: float
) -> Spread:
    """Estimate the mean of [seeds, questions]: accuracy, or a difference of two accuracies.

    Questions that share a stem count as one cluster. The two sources' margins add in quadrature.
    What is peculiar to one question in one seed is in both, so that errs wide.
    """
    mean = float(values.mean())

    def bounds(below: float, above: float) -> Bounds:
        return max(mean - below, scale.lo), min(mean + above, scale.hi)

    found = mean_interval(values.mean(axis=0), stems, scale=scale, confidence=confidence)
    by_question = None if found.lo is None or found.hi is None else (found.lo, found.hi)
    if (n := len(values)) == 1:
        return Spread(mean, by_question)
    # Accuracy moves in steps of one question, so seeds that tie may still differ by less.
    sd = max(float(values.mean(axis=1).std(ddof=1)), 0.5 / len(stems))
    half = t_quantile(n - 1, confidence) * sd / math.sqrt(n)
    by_both = by_question and bounds(*(math.hypot(end - mean, half) for end in by_question))
    return Spread(mean, by_question, bounds(half, half), by_both)
