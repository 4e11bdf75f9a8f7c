"""Intervals for a mean over seeds and questions, where both are samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eps_dagster.stats import wilson


@dataclass(frozen=True)
class Spread:
    """A mean, with the half-width of its interval from each source. One seed gives none."""

    mean: float
    by_question: float | None
    by_seed: float | None

    @property
    def by_both(self) -> float | None:
        """What is peculiar to one question in one seed is in both parts, so this errs wide."""
        if self.by_question is None or self.by_seed is None:
            return None
        return math.hypot(self.by_question, self.by_seed)

    def columns(self, least: float) -> dict[str, float | None]:
        """The three intervals, cut off at `least` and at 1."""
        found: dict[str, float | None] = {}
        halves = {"": self.by_both, "question_": self.by_question, "seed_": self.by_seed}
        for prefix, half in halves.items():
            found[f"{prefix}lo"] = None if half is None else max(self.mean - half, least)
            found[f"{prefix}hi"] = None if half is None else min(self.mean + half, 1.0)
        return found


def spread(values: NDArray[np.float64], stems: Sequence[str], confidence: float) -> Spread:
    """Of [seeds, questions]: accuracy, or a difference of two conditions' accuracies.

    Both parts are Student's t. Questions that share a stem count as one cluster.
    """
    mean = float(values.mean())
    _, clusters = np.unique(stems, return_inverse=True)
    residuals = np.bincount(clusters, values.mean(axis=0) - mean)
    by_question = by_seed = None
    if (n := len(residuals)) > 1:
        error = math.sqrt((residuals**2).sum() * n / (n - 1)) / len(stems)
        # Agreement on every one of n questions shows no more than no event in n trials does.
        none_seen = wilson(0, n, confidence)
        assert none_seen
        by_question = max(_quantile(n, confidence) * error, none_seen[1])
    if (n := len(values)) > 1:
        by_seed = _quantile(n, confidence) * float(values.mean(axis=1).std(ddof=1)) / math.sqrt(n)
    return Spread(mean, by_question, by_seed)


def _quantile(n: int, confidence: float) -> float:
    from scipy.special import stdtrit  # slow to load

    return float(stdtrit(n - 1, (1 + confidence) / 2))
