"""This package computes intervals, tests and multiplicity corrections, for any kind of study."""

# ruff: noqa: F401
from eps_dagster.stats.bootstrap import bootstrap_mean
from eps_dagster.stats.clustered import clustered_difference, clustered_mean
from eps_dagster.stats.estimate import EFFECT, SHARE, Estimate, Scale
from eps_dagster.stats.estimators import Estimators, Intervals
from eps_dagster.stats.means import difference_interval, mean_interval
from eps_dagster.stats.multiplicity import holm
from eps_dagster.stats.proportion import clustered_proportion_interval, proportion_interval
from eps_dagster.stats.rank_correlation import rank_correlation, spearman_interval
from eps_dagster.stats.sign_flip import sign_flip_p
from eps_dagster.stats.signed_rank import intersection_union_p, signed_rank_p
