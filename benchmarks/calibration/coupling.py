"""A coupling study's intervals and hypotheses."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from benchmarks.calibration.cases import Case, IntervalCase, Limits, TestCase
from benchmarks.calibration.data import Floats
from eps_dagster.kinds.coupling.hypotheses import ORDERING, Comparison, hypothesis_rows
from eps_dagster.kinds.coupling.intervals import spread
from eps_dagster.kinds.coupling.names import CONTROL, UNCOUPLED
from eps_dagster.kinds.coupling.settings import StatsSettings
from eps_dagster.stats import SHARE, Estimators

SETTINGS = StatsSettings()
Size = tuple[int, int]  # seeds and questions
# Of the variance in whether an answer is right: the question's, the seed's, and the answer's own.
_BOTH, _QUESTION_ALONE, _SEED_ALONE = (0.85, 0.002, 0.148), (0.85, 0, 0.15), (0, 0.02, 0.98)


def _correct(
    rng: Generator, accuracies: Mapping[str, float], size: Size, parts: tuple[float, ...] = _BOTH
) -> dict[str, Floats]:
    question, seed, own = np.sqrt(parts)
    hardness = rng.normal(0, question, size[1])
    return {
        name: 1.0 * (hardness + rng.normal(0, seed, (size[0], 1)) + rng.normal(0, own, size) < bar)
        for name, bar in zip(accuracies, ndtri(list(accuracies.values())), strict=True)
    }


def _stems(size: Size) -> list[str]:
    return list(map(str, range(size[1])))


def _accuracy(rng: Generator, size: Size, prefix: str, parts: tuple[float, ...]) -> Limits:
    values = _correct(rng, {"one": 0.9}, size, parts)["one"]
    row = spread(values, _stems(size), SHARE, SETTINGS.confidence).columns()
    return row[f"{prefix}lo"], row[f"{prefix}hi"]


def _contrast(rng: Generator, size: Size) -> Limits:
    comparison = Comparison(_correct(rng, {"a": 0.85, "b": 0.7}, size), _stems(size), SETTINGS)
    return comparison.difference("a", "b").by_both or (None, None)


def _is(rng: Generator, size: Size, name: str, verdict: str, truth: Mapping[str, float]) -> bool:
    rows = hypothesis_rows(Comparison(_correct(rng, truth, size), _stems(size), SETTINGS))
    return any((row["hypothesis"], row["verdict"]) == (name, verdict) for row in rows)


def _span(rng: Generator, size: Size) -> Limits:
    truth = _ordered(0.85, 0.8, 0.8, 0.7) | {CONTROL: 0.8}
    row = hypothesis_rows(Comparison(_correct(rng, truth, size), _stems(size), SETTINGS))[-1]
    return row["lo"], row["hi"]


def _ordered(*accuracies: float) -> dict[str, float]:
    return dict(zip(ORDERING, accuracies, strict=True))


def cases(estimators: Estimators) -> Iterator[Case]:
    for quantity, limits, truth, no_effect in (
        ("accuracy", partial(_accuracy, prefix="", parts=_BOTH), 0.9, 0.75),
        (
            "accuracy, by question",
            partial(_accuracy, prefix="question_", parts=_QUESTION_ALONE),
            0.9,
            0.75,
        ),
        ("accuracy, by seed", partial(_accuracy, prefix="seed_", parts=_SEED_ALONE), 0.9, None),
        ("a contrast", _contrast, 0.15, 0),
        ("the span", _span, 0.15, None),
    ):
        for size in ((2, 2), (2, 30), (3, 234)) if quantity == "accuracy" else ((2, 2), (3, 234)):
            yield IntervalCase(
                kind="coupling",
                quantity=quantity,
                data=f"mean {truth}",
                size="{} seeds, {} questions".format(*size),
                limits=partial(limits, size=size),
                truth=truth,
                no_effect=no_effect,
                min_power=0.5 * (size[0] == 3 and no_effect is not None),
                runs=200 if limits is _span else 1000,
                is_quick=size == (2, 30),
            )
    # Each null lies on the edge of its claim.
    flat, first = _ordered(0.8, 0.8, 0.8, 0.8) | {CONTROL: 0.8}, ORDERING[0]
    for name, verdict, data, null, effect in (
        (
            "H1",
            "supported",
            "steps of 0.25",
            _ordered(0.9, 0.6, 0.3, 0.3),
            _ordered(0.95, 0.7, 0.45, 0.2),
        ),
        (
            "H1",
            "refuted",
            "a step of -0.25",
            _ordered(0.8, 0.8, 0.8, 0.7),
            _ordered(0.6, 0.85, 0.5, 0.4),
        ),
        ("H2", "supported", "0.2", {CONTROL: 0.8, UNCOUPLED: 0.8}, {CONTROL: 0.9, UNCOUPLED: 0.7}),
        ("H2", "refuted", "-0.2", {CONTROL: 0.83, UNCOUPLED: 0.8}, {CONTROL: 0.7, UNCOUPLED: 0.9}),
        ("H3", "supported", "0.2", {CONTROL: 0.8, first: 0.8}, {CONTROL: 0.9, first: 0.7}),
        ("H3", "refuted", "0", {CONTROL: 0.83, first: 0.8}, {CONTROL: 0.8, first: 0.8}),
        ("kill", "supported", "a span of 0", flat | {CONTROL: 0.83}, flat),
        ("kill", "refuted", "a span of 0.3", flat | {CONTROL: 0.83}, flat | {CONTROL: 0.5}),
    ):
        # Showing that conditions lie within 3 points takes far more than a usual study has.
        is_equivalence = (name, verdict) in (("H3", "refuted"), ("kill", "supported"))
        for size in ((2, SETTINGS.min_questions), (10, 1172) if is_equivalence else (3, 234)):
            found = partial(_is, size=size, name=name, verdict=verdict)
            yield TestCase(
                kind="coupling",
                quantity=f"{name} `{verdict}`",
                data=f"on the claim's edge; {data}",
                size="{} seeds, {:,} questions".format(*size),
                on_null=partial(found, truth=null),
                on_effect=partial(found, truth=effect),
                min_power=0.4 * (size[0] > 2),
                runs=100 if name == "kill" else 200,
            )
