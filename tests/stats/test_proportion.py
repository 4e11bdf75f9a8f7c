import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from eps_dagster.stats import clustered_proportion_interval, proportion_interval


@pytest.mark.parametrize(("count", "published"), [(57, "11.7% 18.9%"), (64, "13.4% 20.9%")])
def test_the_published_intervals(count, published):
    assert "{:.1%} {:.1%}".format(*proportion_interval(count, 381)) == published


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 500), st.integers(0, 500), st.sampled_from([0.5, 0.9, 0.95, 0.999]))
def test_it_holds_scipys_wilson_interval_and_the_share(hits, misses, confidence):
    total = hits + misses or 1
    low, high = proportion_interval(hits, total, confidence)
    wilson = binomtest(hits, total).proportion_ci(confidence, "wilson")
    assert 0 <= low <= hits / total <= high <= 1
    assert low - 1e-12 <= wilson.low and wilson.high <= high + 1e-12


@pytest.mark.parametrize("total", [1, 2, 4, 6, 10, 20, 40, 200])
def test_it_covers_93_percent_at_every_share(total):
    counts, shares = np.arange(total + 1), np.linspace(0.001, 0.999, 999)[:, None]
    low, high = np.array([proportion_interval(count, total) for count in counts]).T
    is_covered = (low <= shares) & (shares <= high)
    assert (binom.pmf(counts, total, shares) * is_covered).sum(axis=1).min() >= 0.93


def test_clusters_of_one_change_nothing():
    flags = [True, False, False] * 9
    assert clustered_proportion_interval(flags, range(27)) == proportion_interval(9, 27)


def test_none_of_nothing():
    assert proportion_interval(0, 0) is clustered_proportion_interval([], []) is None
