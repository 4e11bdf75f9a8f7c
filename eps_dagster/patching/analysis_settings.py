"""Thresholds, seeds and counts of the analysis. Every default is the published value."""

from pydantic import Field

from eps_dagster.settings import Settings


class StatsSettings(Settings):
    """How per-pair effects become a causal verdict."""

    alpha: float = Field(default=0.05, gt=0, lt=1)
    """A positive verdict needs a Holm-adjusted p strictly below this."""

    min_pairs: int = Field(default=12, ge=2)
    """A unit that keeps fewer pairs (carriers, in a two-value cell) is untestable."""

    min_separation: float = Field(default=0.5, ge=0, le=2)
    """A pair is kept if its ceiling and floor are at least this far apart, in either direction."""

    confidence: float = Field(default=0.95, gt=0, lt=1)
    """The level of the bootstrap intervals."""

    bootstrap_draws: int = Field(default=10_000, ge=100, le=1_000_000)
    """Resamples behind each interval."""

    bootstrap_seed: int = Field(default=21620, ge=0)
    """Restarted for each unit, so that no interval depends on the other units."""

    mde_scale: float = Field(default=1.02, gt=0)
    """The minimum detectable effect is this over the root of n."""

    power: float = Field(default=0.8, ge=0.5, lt=1)
    """At which the effect is detectable, given the spread that a unit really has."""


class ProbeSettings(Settings):
    """How the linear probe is fitted, and what it has to beat."""

    epochs: int = Field(default=150, ge=1, le=100_000)
    """Full-batch Adam steps."""

    learning_rate: float = Field(default=0.15, gt=0, le=10)
    """Adam's step size."""

    l2: float = Field(default=0.01, ge=0)
    """The weight penalty. It is divided by the number of layers, as in the published fit."""

    permutations: int = Field(default=1_000, ge=20, le=100_000)
    """Random relabellings behind the null band."""

    seed: int = Field(default=21621, ge=0)
    """Seeds the relabellings, afresh for each unit."""

    band_percentile: float = Field(default=97.5, ge=50, le=100)
    """The probe is positive strictly above this percentile of the null's best-layer AUC."""
