"""Resampling, tests and multiplicity. Knows no kind of study."""

from eps_dagster.stats.bootstrap import Estimate, bootstrap_mean
from eps_dagster.stats.clustered import clustered_difference, clustered_mean
from eps_dagster.stats.estimators import Estimators
from eps_dagster.stats.multiplicity import holm
from eps_dagster.stats.proportion import wilson
from eps_dagster.stats.rank_correlation import rank_correlation
from eps_dagster.stats.signed_rank import intersection_union_p, signed_rank_p

__all__ = [
    "Estimate",
    "Estimators",
    "bootstrap_mean",
    "clustered_difference",
    "clustered_mean",
    "holm",
    "intersection_union_p",
    "rank_correlation",
    "signed_rank_p",
    "wilson",
]
