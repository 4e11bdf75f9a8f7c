"""Switch between the default estimators and those of the published studies, in one place."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from eps_dagster.stats.bootstrap import bootstrap_mean
from eps_dagster.stats.clustered import clustered_difference, clustered_mean
from eps_dagster.stats.estimate import Clustered, Estimate, Scale, Values
from eps_dagster.stats.means import difference_interval, mean_interval

# `calibrated` keeps its stated error rates. `published` gives the published numbers exactly.
Estimators = Literal["calibrated", "published"]


@dataclass(frozen=True)
class Intervals:
    """Compute a study's intervals. Only the published ones, bootstraps, use draws and a seed."""

    estimators: Estimators
    confidence: float
    draws: int
    seed: int

    def mean(
        self, values: Values, clusters: Sequence[Hashable] | None = None, *, scale: Scale | None
    ) -> Estimate:
        """`n` counts the values. The published interval takes no notice of their clusters."""
        if self.estimators == "published":
            return bootstrap_mean(values, **self._resampling)
        return mean_interval(values, clusters, scale=scale, confidence=self.confidence)

    def clustered_mean(self, values: Clustered, *, scale: Scale | None) -> Estimate:
        """`n` counts the clusters, which both kinds of interval respect."""
        if self.estimators == "published":
            return clustered_mean(values, **self._resampling)
        names = [name for name, _ in values]
        found = self.mean([value for _, value in values], names, scale=scale)
        return replace(found, n=len(set(names)))

    def clustered_difference(
        self, first: Clustered, second: Clustered, *, scale: Scale | None
    ) -> Estimate:
        """`scale` is that of either side."""
        if self.estimators == "published":
            return clustered_difference(first, second, **self._resampling)
        return difference_interval(first, second, scale=scale, confidence=self.confidence)

    @property
    def _resampling(self) -> dict[str, Any]:
        return {"draws": self.draws, "seed": self.seed, "confidence": self.confidence}
