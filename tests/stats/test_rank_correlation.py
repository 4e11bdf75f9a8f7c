import pytest

from eps_dagster.stats import rank_correlation, spearman_interval


def test_only_the_ranks_count():
    assert rank_correlation([1, 2, 3, 4], [1, 30, 20, 4_000]).rho == pytest.approx(0.8)


@pytest.mark.parametrize(("x", "y"), [([], []), ([1, 2], [1, 2]), ([1, 2, 3], [5, 5, 5])])
def test_it_is_missing_without_three_points_that_vary(x, y):
    assert rank_correlation(x, y) == rank_correlation(y, x) == (len(x), None, None)


def test_three_points_in_order_are_no_evidence():
    assert rank_correlation([1, 2, 3], [4, 5, 6]).p == pytest.approx(1 / 3)
    assert rank_correlation([1, 2, 3], [4, 5, 6], "published").p == 0


@pytest.mark.parametrize("rho", [-1, -0.4, 0, 0.83, 0.99, 1])
def test_the_interval_holds_its_estimate(rho):
    for n in (5, 31):
        low, high = spearman_interval(rho, n)
        assert -1 <= low <= rho <= high <= 1 and low < high
    assert spearman_interval(rho, 4) == (None, None)
