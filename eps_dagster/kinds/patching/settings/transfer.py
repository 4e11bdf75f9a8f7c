"""Define the `transfer` block of a study file."""

from pydantic import Field

from eps_dagster.settings import Settings


class TransferSettings(Settings):
    family: str | None = Field(None, description="Whose units are correlated; else the first.")
    seed: int = Field(21620, ge=0, description="Resamples this study's pairs.")
    other_seed: int = Field(21621, ge=0, description="Resamples the other study's pairs.")
