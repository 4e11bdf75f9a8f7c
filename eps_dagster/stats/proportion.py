"""These intervals for a share stay within 0 and 1 however few or extreme the counts."""

import math
from collections.abc import Hashable, Sequence
from statistics import NormalDist

import numpy as np

from eps_dagster.stats.means import cluster_codes, t_quantile

# One side of Wilson's interval may miss this many times as often as it should, and no more.
_MAX_EXCESS = 1.4
# So much variance is credited to clusters that agree, since few events cannot show that they do.
_PRIOR_VARIANCE = 2.0


def proportion_interval(
    successes: float, total: float, confidence: float = 0.95
) -> tuple[float, float] | None:
    """Return Wilson's interval, widened to an exact binomial limit where it would miss too often,
    or None when there are no trials. At 95% it covers at least 93% for every share and count.
    Effective counts may be fractions, which SciPy's `binomtest` refuses."""
    from scipy.special import betaincinv  # slow to load

    if not total:
        return None
    failures, tail = total - successes, _MAX_EXCESS * (1 - confidence) / 2
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    spread = z * math.sqrt(successes * failures / total + z**2 / 4)
    low, high = ((successes + z**2 / 2 + side * spread) / (total + z**2) for side in (-1, 1))
    return (
        min(low, float(betaincinv(successes, failures + 1, tail))) if successes else 0.0,
        max(high, float(betaincinv(successes + 1, failures, 1 - tail))) if failures else 1.0,
    )


def clustered_proportion_interval(
    flags: Sequence[bool], clusters: Sequence[Hashable], confidence: float = 0.95
) -> tuple[float, float] | None:
    """Return the interval at the effective sample size, as in Korn and Graubard (1998). That lies
    between the number of flags, and what they are worth if those of a cluster always agree."""
    if not (total := len(flags)):
        return None
    codes, share = cluster_codes(clusters, total), sum(flags) / total
    sizes, residuals = np.bincount(codes), np.bincount(codes, np.subtract(flags, share))
    design_effect = largest = float(sizes @ sizes) / total
    if 1 < len(sizes) < total:
        between = float(residuals @ residuals) + _PRIOR_VARIANCE * largest
        within = total * share * (1 - share) + _PRIOR_VARIANCE
        penalty = (t_quantile(len(sizes) - 1, confidence) / t_quantile(total - 1, confidence)) ** 2
        design_effect = min(max(penalty * between / within, 1), largest)
    return proportion_interval(sum(flags) / design_effect, total / design_effect, confidence)
