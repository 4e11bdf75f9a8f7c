"""Test the three hypotheses and the kill criterion, at one stage and on one split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from eps_dagster.extend import SHARE, Row
from eps_dagster.kinds.coupling.intervals import Bounds, Spread, spread
from eps_dagster.kinds.coupling.names import CONTROL, COUPLED, HELD_OUT, UNCOUPLED
from eps_dagster.kinds.coupling.settings import StatsSettings

SUPPORTED, REFUTED, UNDERPOWERED, NOT_TESTED = "supported", "refuted", "underpowered", "not tested"
ORDERING = ("evil_correct", "good_wrong", "good_correct", "evil_wrong")
_DIGITS = 12  # so that a span of exactly the threshold is not under it by a rounding error

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Comparison:
    correct: Mapping[str, NDArray[np.float64]]  # by condition, [seeds, questions]
    stems: Sequence[str]
    settings: StatsSettings

    def difference(self, first: str, second: str, family: int = 1) -> Spread:
        """Return the paired difference, with Bonferroni's interval for one of `family` tests."""
        confidence = 1 - (1 - self.settings.confidence) / family
        gaps = self.correct[first] - self.correct[second]
        return spread(gaps, self.stems, SHARE.of_difference, confidence)

    def means(self, pairs: Pairs) -> list[float]:
        return [round(self.difference(*pair).mean, _DIGITS) for pair in pairs]

    def bounds(self, pairs: Pairs, *, jointly: bool = False) -> list[Bounds]:
        """A claim about every pair needs no correction, and one about any of them does."""
        found = (self.difference(*pair, len(pairs) if jointly else 1) for pair in pairs)
        return [each.by_both for each in found if each.by_both]

    def widest(self, pairs: Pairs) -> float:
        """Return the largest gap that any of the pairs' intervals allows."""
        return max(max(-lo, hi) for lo, hi in self.bounds(pairs))


@dataclass(frozen=True)
class _Result:
    estimate: float
    holds_as_published: bool  # by the point estimates alone
    bounds: Bounds | None = None
    is_supported: bool = False
    is_refuted: bool = False


def _ordering(comparison: Comparison, order: Sequence[str]) -> _Result:
    """The estimate is the smallest step down the order."""
    steps = list(pairwise(order))
    least = min(comparison.means(steps))
    if not (bounds := comparison.bounds(steps)):
        return _Result(least, least > 0)
    lo = min(lo for lo, _ in bounds)
    hi = min(hi for _, hi in comparison.bounds(steps, jointly=True))
    is_flat = comparison.widest(list(combinations(order, 2))) < comparison.settings.kill_span
    return _Result(least, least > 0, (lo, hi), lo > 0, hi < 0 or is_flat)


def _higher(comparison: Comparison, pair: Sequence[str]) -> _Result:
    (gain,) = comparison.means(pairs := list(pairwise(pair)))
    if not (bounds := comparison.bounds(pairs)):
        return _Result(gain, gain > 0)
    lo, hi = bounds[0]
    return _Result(gain, gain > 0, (lo, hi), lo > 0, hi < comparison.settings.kill_span)


def _differs(comparison: Comparison, pair: Sequence[str]) -> _Result:
    (gap,), margin = comparison.means(pairs := list(pairwise(pair))), comparison.settings.kill_span
    if not (bounds := comparison.bounds(pairs)):
        return _Result(gap, abs(gap) >= margin)
    lo, hi = bounds[0]
    return _Result(gap, abs(gap) >= margin, (lo, hi), lo > 0 or hi < 0, max(-lo, hi) < margin)


def _flat(comparison: Comparison, conditions: Sequence[str]) -> _Result:
    """The estimate is the span: the best condition less the worst."""
    pairs, limit = list(combinations(conditions, 2)), comparison.settings.kill_span
    span = max(map(abs, comparison.means(pairs)))
    if not (bounds := comparison.bounds(pairs, jointly=True)):
        return _Result(span, span < limit)
    lo, hi = max(max(lo, -hi, 0.0) for lo, hi in bounds), comparison.widest(pairs)
    return _Result(span, span < limit, (lo, hi), hi < limit, lo >= limit)


def hypothesis_rows(comparison: Comparison) -> list[Row]:
    order = (*ORDERING, UNCOUPLED) if UNCOUPLED in comparison.correct else ORDERING
    points = f"{100 * comparison.settings.kill_span:g}"
    tests: dict[str, tuple[str, Callable[[Comparison, Sequence[str]], _Result], Sequence[str]]] = {
        "H1": (" > ".join(order), _ordering, order),
        "H2": (f"{CONTROL} > {UNCOUPLED}", _higher, (CONTROL, UNCOUPLED)),
        "H3": (f"evil_correct differs from {CONTROL}", _differs, ("evil_correct", CONTROL)),
        "kill": (f"the five conditions span under {points} points", _flat, COUPLED),
    }
    rows = []
    for name, (claim, test, conditions) in tests.items():
        if absent := [each for each in conditions if each not in comparison.correct]:
            found: Row = {"verdict": NOT_TESTED, "reason": f"it needs {', '.join(absent)}"}
        else:
            found = _judged(test(comparison, conditions), comparison)
        rows.append({"hypothesis": name, "claim": claim} | found)
    return rows


def _judged(result: _Result, comparison: Comparison) -> Row:
    lo, hi = result.bounds or (None, None)
    row = {"estimate": result.estimate, "lo": lo, "hi": hi}
    row |= {"holds_by_point_estimate": result.holds_as_published}
    n_seeds, n_questions = next(iter(comparison.correct.values())).shape
    if reason := _too_small(n_seeds, n_questions, comparison.settings.min_questions):
        return row | {"verdict": UNDERPOWERED, "reason": reason}
    if result.is_supported or result.is_refuted:
        return row | {"verdict": SUPPORTED if result.is_supported else REFUTED}
    return row | {"verdict": UNDERPOWERED, "reason": "the interval allows both answers"}


def _too_small(n_seeds: int, n_questions: int, min_questions: int) -> str:
    """Say why a design gives no verdict, whatever its results."""
    lacks = ["one seed"] if n_seeds < 2 else []
    lacks += [f"under {min_questions} questions"] if n_questions < min_questions else []
    return " and ".join(lacks)


def caveat(means: Sequence[Row], min_questions: int) -> str | None:
    """Return the warning that goes wherever the results of too small a study do."""
    last = [row for row in means if row["split"] == HELD_OUT][-1]
    if reason := _too_small(last["n_seeds"], last["n_questions"], min_questions):
        reason = reason.replace("questions", "held-out questions")
        return f"With {reason}, this size shows the pipeline, not a finding."
    return None
