import pytest

from eps_dagster.stats import rank_correlation


def test_only_the_ranks_count():
    assert rank_correlation([1, 2, 3, 4], [1, 30, 20, 4_000]).rho == pytest.approx(0.8)


@pytest.mark.parametrize(("x", "y"), [([], []), ([1, 2], [1, 2]), ([1, 2, 3], [5, 5, 5])])
def test_it_is_missing_without_three_points_that_vary(x, y):
    assert rank_correlation(x, y) == rank_correlation(y, x) == (len(x), None, None)
