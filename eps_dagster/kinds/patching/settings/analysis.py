"""Define the thresholds, seeds and counts of the analysis. Every published one is a default."""

from pydantic import Field

from eps_dagster.kinds.patching.effect_measures import GAIN, SWAP, Measure
from eps_dagster.settings import Settings
from eps_dagster.stats import Estimators, Intervals


class StatsSettings(Settings):
    """These settings turn per-pair effects into a causal verdict."""

    alpha: float = Field(default=0.05, gt=0, lt=1)
    """A positive verdict needs a Holm-adjusted p strictly below this."""

    min_pairs: int = Field(default=12, ge=2)
    """A unit that keeps fewer pairs (carriers, in a two-value cell) is untestable."""

    min_separation: float = Field(default=0.5, ge=0, le=2)
    """A pair's ceiling and floor must be this far apart. One rubric by itself needs half of it."""

    ruled_out_effect: float = Field(default=1 / 3, gt=0)
    """A null unit is called unusable or absent only if its interval rules out a gain this large."""

    confidence: float = Field(default=0.95, gt=0, lt=1)
    """The intervals have this level."""

    bootstrap_draws: int = Field(default=10_000, ge=100, le=1_000_000)
    """Each published interval uses this many resamples."""

    bootstrap_seed: int = Field(default=21620, ge=0)
    """It restarts for each unit, so that no interval depends on the other units."""

    mde_scale: float = Field(default=1.02, gt=0)
    """The published minimum detectable effect is this over the root of n."""

    power: float = Field(default=0.8, ge=0.5, lt=1)
    """The effect is detectable with this power, given the spread that a unit really has."""


class Analysis(StatsSettings):
    """An analysis joins the `stats` block with the study's choice of estimators."""

    estimators: Estimators = "calibrated"

    @property
    def is_calibrated(self) -> bool:
        return self.estimators == "calibrated"

    @property
    def measure(self) -> Measure:
        """Return the F that is tested."""
        return GAIN if self.is_calibrated else SWAP

    @property
    def intervals(self) -> Intervals:
        return Intervals(
            self.estimators, self.confidence, self.bootstrap_draws, self.bootstrap_seed
        )


class ProbeSettings(Settings):
    """These settings say how the linear probe is fitted, and what it has to beat."""

    epochs: int = Field(default=150, ge=1, le=100_000)
    """The published probe takes this many full-batch Adam steps. The calibrated one is exact."""

    learning_rate: float = Field(default=0.15, gt=0, le=10)
    """Adam takes steps of this size."""

    l2: float = Field(default=0.01, ge=0)
    """This penalises the weights. The published fit divides it by the number of layers."""

    permutations: int = Field(default=1_000, ge=20, le=100_000)
    """The null band uses this many random relabellings."""

    seed: int = Field(default=21621, ge=0)
    """It seeds the relabellings, afresh for each unit."""

    band_percentile: float = Field(default=97.5, ge=50, le=100)
    """The probe is positive strictly above this percentile of the null's best-layer AUC."""

    @property
    def alpha(self) -> float:
        """Return the level of the probe's one-sided test."""
        return (100 - self.band_percentile) / 100
