import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from eps_dagster.stats import EFFECT, SHARE, Estimate, difference_interval, mean_interval

shares = st.lists(st.sampled_from([0, 0.2, 0.5, 0.97, 1]), min_size=2, max_size=30)
quickly = settings(derandomize=True, database=None, deadline=None, max_examples=50)


@pytest.mark.parametrize("n", [2, 6, 12])
def test_equal_values_get_the_exact_binomial_limit(n):
    exact = stats.binomtest(0, n).proportion_ci().high
    assert mean_interval([0] * n, scale=SHARE).hi == pytest.approx(exact)
    assert mean_interval([1] * n, scale=EFFECT).lo == pytest.approx(1 - exact)


@quickly
@given(shares)
def test_it_holds_students_interval_and_has_width(values):
    found, bounded = (mean_interval(values, scale=scale) for scale in (EFFECT, SHARE))
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    assert found.lo - 1e-9 <= found.mean - half and found.mean + half <= found.hi + 1e-9
    assert 0 <= bounded.lo <= bounded.mean <= bounded.hi <= 1 and bounded.lo < bounded.hi


@quickly
@given(shares)
def test_a_value_repeated_within_its_cluster_adds_no_certainty(values):
    once = mean_interval(values, scale=EFFECT)
    thrice = mean_interval(values * 3, [*range(len(values))] * 3, scale=EFFECT)
    assert (thrice.lo, thrice.hi) == pytest.approx((once.lo, once.hi), abs=1e-9)


@quickly
@given(shares)
def test_a_difference_on_the_same_clusters_is_the_paired_one(values):
    first, second = (list(enumerate(each)) for each in (values, values[::-1]))
    found = difference_interval(first, second, scale=EFFECT)
    paired = mean_interval(np.subtract(values, values[::-1]), scale=EFFECT.of_difference)
    assert (found.lo, found.hi) == pytest.approx((paired.lo, paired.hi), abs=1e-9)


def test_where_nothing_can_cover_there_is_no_interval():
    assert mean_interval([None, np.nan], scale=SHARE) == Estimate(0)
    assert mean_interval([0, 1, None], "aab", scale=SHARE) == Estimate(2, 0.5)
    assert mean_interval([1, 2, 3, 4, 5], scale=None) == Estimate(5, 3)
    assert mean_interval([0.1] * 30, scale=None).lo is None
    assert difference_interval([("a", 1)], [("a", 0), ("b", 0)], scale=SHARE) == Estimate(2, 1)
    with pytest.raises(ValueError, match="2 values need 2 clusters"):
        mean_interval([0, 1], "a", scale=SHARE)
