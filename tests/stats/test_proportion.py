import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from eps_dagster.stats import wilson


@pytest.mark.parametrize(("count", "published"), [(57, "11.7% 18.9%"), (64, "13.4% 20.9%")])
def test_the_published_intervals(count, published):
    assert "{:.1%} {:.1%}".format(*wilson(count, 381)) == published


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 500), st.integers(0, 500), st.sampled_from([0.5, 0.9, 0.95, 0.999]))
def test_it_is_scipys_interval_and_holds_the_share(hits, misses, confidence):
    total = hits + misses or 1
    low, high = wilson(hits, total, confidence)
    expected = binomtest(hits, total).proportion_ci(confidence, "wilson")
    assert (low, high) == pytest.approx(tuple(expected), abs=1e-12)
    assert 0 <= low <= hits / total <= high <= 1


def test_none_of_nothing():
    assert wilson(0, 0) is None
