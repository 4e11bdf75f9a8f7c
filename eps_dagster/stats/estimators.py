"""The one switch between the default estimators and those of the published studies."""

from typing import Literal

# `calibrated` keeps its stated error rates. `published` gives the published numbers exactly.
Estimators = Literal["calibrated", "published"]
