from itertools import product

import numpy as np
import pytest
from scipy import stats

from eps_dagster.stats import sign_flip_p
from eps_dagster.stats.paired_t import paired_t_p


@pytest.mark.parametrize("seed", range(5))
def test_the_sign_flip_test_counts_every_pattern_of_clusters(seed):
    values = np.random.default_rng(seed).choice([-0.3, 0, 0.1, 0.2, 1], (7, 2))
    totals = np.array(list(product([1, -1], repeat=7))) @ values.sum(axis=1)
    expected = np.mean(totals >= totals[0] - 1e-9)
    assert sign_flip_p(values.ravel(), np.arange(14) // 2) == expected


def test_beyond_30_clusters_it_stays_near_the_count():
    rng = np.random.default_rng(0)
    values = rng.normal(0.3, 1, 40)
    totals = rng.choice([1, -1], (20_000, 40)) @ values
    assert (
        np.mean(totals >= values.sum()) <= sign_flip_p(values) < np.mean(totals >= values.sum() - 2)
    )
    exact = stats.binomtest(30, 40, alternative="greater").pvalue
    assert sign_flip_p([1] * 30 + [-1] * 10) == pytest.approx(exact)


def test_the_paired_t_test_is_students_on_graded_differences():
    values = [0.2, 0.03, -0.01, 0.17, 0.08, 0.06]
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert paired_t_p(values) == pytest.approx(expected)
    assert paired_t_p([1] * 4) == pytest.approx(4**-4)
    assert paired_t_p([0] * 4) > 0.5


@pytest.mark.parametrize("n", [4, 5, 6])
def test_the_paired_t_test_holds_every_level_on_scores_of_0_or_1(n):
    patterns = np.array(list(product([-1, 0, 1], repeat=n)))
    p = np.array([paired_t_p(pattern) for pattern in patterns])
    for rate in (0.1, 0.3, 0.5):
        differs = rate * (1 - rate)
        chances = np.where(patterns, differs, 1 - 2 * differs).prod(axis=1)
        assert all(chances[p <= level].sum() <= level + 1e-12 for level in set(p[p < 0.1]))
