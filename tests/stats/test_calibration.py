"""The calibration benchmark's quick cases pass, and can fail."""

from dataclasses import replace
from importlib import import_module

import pytest

from benchmarks.calibration.cases import PARTS, run


def quick_faults(part, estimators):
    cases = import_module(f"benchmarks.calibration.{part}").cases(estimators)
    quick = [case for case in cases if case.is_quick]
    assert quick
    return {(c.quantity, c.data, c.size): f for c in quick if (f := run(c, 200).faults)}


@pytest.mark.parametrize("part", PARTS)
def test_the_calibrated_estimators_keep_their_rates(part):
    assert quick_faults(part, "calibrated") == {}


@pytest.mark.parametrize(
    ("part", "quantities"),
    [
        ("patching", {"an arm's F", "a rank correlation's p"}),
        ("ladder", {"an arm's F_target", "an erase `transfers`"}),
    ],
)
def test_the_published_estimators_do_not(part, quantities):
    assert {quantity for quantity, _, _ in quick_faults(part, "published")} == quantities


def test_an_interval_that_says_nothing_fails_on_its_power():
    case = next(
        c for c in import_module("benchmarks.calibration.order").cases("calibrated") if c.min_power
    )
    (fault,) = run(replace(case, limits=lambda rng: (0, 1))).faults
    assert fault.startswith("a power of 0%")
