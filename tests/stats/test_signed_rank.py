import numpy as np
import pytest
from scipy import stats

from eps_dagster.stats import intersection_union_p, signed_rank_p


@pytest.mark.parametrize(
    ("differences", "p"),
    [
        ([], 1.0),
        ([0, 0, 0], 1.0),
        ([1, 2, 3, 4, 5], 2 / 32),
        ([-1, 2, 3, 4, 5], 4 / 32),
        ([0, 0, -1, 2, 3, 4, 5], 4 / 32),
        ([-1, 1, 2, 3], 6 / 16),  # ranks 1.5, 1.5, 3 and 4: three patterns sum to 1.5 or less
        ([1] * 13, 2 / 2**13),
        ([1] * 14, 2 * stats.norm.sf(14**0.5)),  # past the exact limit, all tied: z is root n
        (range(1, 51), 2 / 2**50),
    ],
)
def test_worked_values(differences, p):
    assert signed_rank_p(list(differences)) == pytest.approx(p, rel=1e-9, abs=0)


@pytest.mark.parametrize("n", [2, 5, 8, 25, 50, 51, 80])
@pytest.mark.parametrize("has_ties", [False, True])
def test_agrees_with_scipy_in_either_direction(n, has_ties):
    rng = np.random.default_rng(n)
    differences = rng.choice([-2, -1, 1, 2, 3], n) if has_ties else rng.normal(0.3, 1, n)
    expected = stats.wilcoxon(differences, correction=False, method="auto").pvalue
    assert signed_rank_p(differences) == pytest.approx(expected, rel=1e-9)
    assert signed_rank_p(-differences) == pytest.approx(expected, rel=1e-9)


def test_the_nearest_control_decides():
    treated = np.array([1.0, 2, 3, 4, 5])
    far, near = np.zeros(5), np.array([2.0, 0, 0, 0, 0])
    assert intersection_union_p(treated, [far]) == 2 / 32
    assert intersection_union_p(treated, [far, near]) == 4 / 32


def test_a_missing_difference_is_refused():
    with pytest.raises(ValueError, match="finite"):
        signed_rank_p([1.0, np.nan])
