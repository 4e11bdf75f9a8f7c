import numpy as np
import pytest

from eps_dagster.stats import Estimate, bootstrap_mean
from eps_dagster.stats.bootstrap import resampled_positions


def test_interval_is_the_percentiles_of_one_resample_at_a_time():
    values = np.random.default_rng(0).normal(size=9)
    values[[2, 5]] = np.nan
    rng = np.random.default_rng(7)
    picks = np.vstack([rng.integers(0, 9, size=(rows, 9)) for rows in (2_000, 500)])
    means = [np.mean([value for value in values[pick] if not np.isnan(value)]) for pick in picks]

    estimate = bootstrap_mean(values, draws=2_500, seed=7)

    assert (estimate.n, estimate.mean) == (7, pytest.approx(np.nanmean(values)))
    assert [estimate.lo, estimate.hi] == pytest.approx(np.percentile(means, [2.5, 97.5]))


@pytest.mark.parametrize(("confidence", "bounds"), [(0.95, (0.0, 1.0)), (0.4, (0.5, 0.5))])
def test_two_values_resample_to_0_half_or_1(confidence, bounds):
    estimate = bootstrap_mean([0.0, 1.0], draws=4_000, seed=0, confidence=confidence)
    assert (estimate.lo, estimate.hi) == bounds


def test_series_of_one_length_are_resampled_together():
    values = np.random.default_rng(1).normal(size=15)
    plain, mirrored = (bootstrap_mean(series, draws=500, seed=3) for series in (values, -values))
    assert (mirrored.lo, mirrored.hi) == pytest.approx((-plain.hi, -plain.lo))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], Estimate(0)),
        ([None, np.nan], Estimate(0)),
        ([None, 0.4], Estimate(1, 0.4)),
        ([None, None, None, 0.5, 0.5], Estimate(2, 0.5, 0.5, 0.5)),
    ],
)
def test_missing_values_never_become_numbers(values, expected):
    assert bootstrap_mean(values, draws=500, seed=0) == expected


def test_interval_covers_the_true_mean_at_about_its_level():
    samples = np.random.default_rng(2).normal(0.3, 1.0, size=(400, 36))
    estimates = [bootstrap_mean(sample, draws=500, seed=0) for sample in samples]
    assert 0.90 < np.mean([estimate.lo < 0.3 < estimate.hi for estimate in estimates]) < 0.98


@pytest.mark.parametrize("size", [255, 256, 257, 2_000])
def test_kept_positions_are_those_drawn_afresh(size):
    expected = np.random.default_rng(3).integers(0, size, (300, size))
    for _ in range(2):
        np.testing.assert_array_equal(np.vstack([*resampled_positions(size, 300, 3)]), expected)
