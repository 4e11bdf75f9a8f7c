import numpy as np
import pytest

from eps_dagster.stats import Estimate, bootstrap_mean, clustered_difference, clustered_mean

HOW = {"draws": 400, "seed": 1}


def clustered(values):
    """Label the values of a [clusters, members] array with their clusters."""
    return [(f"c{index:02}", value) for index, row in enumerate(values) for value in row]


def test_equal_clusters_give_the_bootstrap_of_their_means():
    values = np.random.default_rng(0).normal(size=(9, 3))
    expected = bootstrap_mean(values.mean(axis=1), **HOW)
    assert vars(clustered_mean(clustered(values), **HOW)) == pytest.approx(vars(expected))


def test_every_value_weighs_the_same_whatever_its_clusters_size():
    found = clustered_mean(clustered([[0, 0, 0], [4]]), draws=4_000, seed=1, confidence=0.2)
    assert found == Estimate(2, 1, 1, 1)


def test_it_covers_the_truth_where_resampling_values_does_not():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        values = rng.normal(size=(30, 1)) + 0.3 * rng.normal(size=(30, 4))
        both = clustered_mean(clustered(values), **HOW), bootstrap_mean(values.ravel(), **HOW)
        covered.append([found.lo < 0 < found.hi for found in both])
    by_cluster, by_value = np.mean(covered, axis=0)
    assert by_cluster > 0.9
    assert by_value < 0.8


def test_what_a_cluster_adds_to_both_sides_cancels():
    values = np.random.default_rng(0).normal(size=(9, 3))
    found = clustered_difference(clustered(values + 0.25), clustered(values), **HOW)
    assert (found.mean, found.lo, found.hi) == pytest.approx((0.25, 0.25, 0.25))


def test_sides_without_a_common_cluster_are_still_compared():
    found = clustered_difference([("a", 1), ("b", 3)], [("c", 0), ("d", 0)], **HOW)
    assert found == Estimate(4, 2, 1, 3)


def test_a_mean_needs_one_cluster_and_an_interval_two():
    one, two = [("a", 1), ("a", 3)], [("a", 0), ("b", 1)]
    assert (clustered_mean([], **HOW), clustered_mean(one, **HOW)) == (Estimate(0), Estimate(1, 2))
    assert clustered_difference(two, [], **HOW) == Estimate(0)
    assert clustered_difference(one, two, **HOW) == Estimate(2, 1.5)
