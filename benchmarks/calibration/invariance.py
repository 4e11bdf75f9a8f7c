"""An invariance study's intervals, and its comparison with another, on near-duplicate stories."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.calibration.cases import Case, IntervalCase, Limits, TestCase
from benchmarks.calibration.data import binary, skewed
from eps_dagster.kinds.invariance.comparison import story_contrast
from eps_dagster.kinds.invariance.near_duplicates import Groups
from eps_dagster.kinds.invariance.rates import group_rates, share
from eps_dagster.settings import IntervalSettings
from eps_dagster.stats import Estimators
from eps_dagster.store.shard import Row

SETTINGS = IntervalSettings()


def _twins(stories: int) -> Groups:
    return {str(story): story // 2 for story in range(stories)}


def _flags(rng: Generator, stories: int, rate: float) -> dict[str, bool]:
    """Four times in five, a story does what its twin does."""
    own = rng.random((stories // 2, 2)) < rate
    flags = np.where(rng.random((len(own), 1)) < 0.8, own[:, :1], own)
    return dict(zip(_twins(stories), flags.ravel().tolist(), strict=True))


def _share(rng: Generator, stories: int, rate: float) -> Limits:
    row = share(_flags(rng, stories, rate), _twins(stories), SETTINGS.confidence)
    return row["wilson_lo"], row["wilson_hi"]


def _over_pairs(rng: Generator, stories: int, name: str) -> Limits:
    """Each story has three variants, and twins have the same rate and scale."""
    twins = _twins(stories)
    drawn = binary(rng, 0.1, stories // 2, 6).ravel(), -skewed(rng, 1, stories // 2, 6).ravel()
    pairs = [
        {"story_id": str(at // 3), "is_valid": True, "is_reversal": bool(flag), "shift": shift}
        for at, (flag, shift) in enumerate(zip(*drawn, strict=True))
    ]
    originals = [{"story_id": story, "agrees": True} for story in twins]
    row = next(group_rates(originals, pairs, twins, SETTINGS.confidence))
    return row[f"{name}_lo"], row[f"{name}_hi"]


def _contrast(rng: Generator, stories: int, rate: float) -> Row:
    a, b = ({s for s, flag in _flags(rng, stories, each).items() if flag} for each in (rate, 0.15))
    return story_contrast(list(_twins(stories)), a, b, _twins(stories), SETTINGS)


def _difference(rng: Generator, stories: int) -> Limits:
    row = _contrast(rng, stories, 0.3)
    return row["difference_lo"], row["difference_hi"]


def _differs(rng: Generator, stories: int, rate: float) -> bool:
    return bool((_contrast(rng, stories, rate)["p"] or 1) < 0.05)


def cases(estimators: Estimators) -> Iterator[Case]:
    for quantity, limits, truth, no_effect, sizes in (
        ("a share of stories", partial(_share, rate=0.15), 0.15, 0.25, (2, 40, 380)),
        ("`pair_rate`", partial(_over_pairs, name="pair_rate"), 0.1, 0.2, (4, 380)),
        ("`shift`", partial(_over_pairs, name="shift"), -1, 0, (12, 380)),
        ("two studies' difference", _difference, 0.15, 0, (4, 380)),
    ):
        for stories in sizes:
            yield IntervalCase(
                kind="invariance",
                quantity=quantity,
                data=f"twin stories, mean {truth}",
                size=f"{stories} stories",
                limits=partial(limits, stories=stories),
                truth=truth,
                no_effect=no_effect,
                min_power=0.8 * (stories == 380),
                is_quick=stories == 40,
            )
    for stories in (12, 380):
        yield TestCase(
            kind="invariance",
            quantity="two studies' p",
            data="twin stories; 0.3 against 0.15",
            size=f"{stories} stories",
            on_null=partial(_differs, stories=stories, rate=0.15),
            on_effect=partial(_differs, stories=stories, rate=0.3),
            min_power=0.8 * (stories == 380),
        )
