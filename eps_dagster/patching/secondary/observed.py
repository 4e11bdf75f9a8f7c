"""A column of per-pair rows, as the independent observations that an interval needs."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.samples import Row, estimate, mean
from eps_dagster.pipeline.tables import grouped
from eps_dagster.stats import Estimate


class Estimator:
    """Resamples pairs in order of id, as the unit table does, or a two-value cell's carriers."""

    def __init__(self, settings: StatsSettings, two_value_cells: Iterable[str] = ()) -> None:
        self.settings, self._two_value_cells = settings, set(two_value_cells)

    def __call__(self, rows: Sequence[Row], column: str) -> Estimate:
        return estimate(self._series(rows, column), self.settings)

    def mean(self, rows: Sequence[Row], column: str) -> float | None:
        return mean(self._series(rows, column))

    def _series(self, rows: Sequence[Row], column: str) -> NDArray[np.float64]:
        by_carrier = any(row["cell"] in self._two_value_cells for row in rows)
        present = (row for row in rows if row[column] is not None)
        groups = grouped(present, "carrier" if by_carrier else "pair_id")
        means = [mean(row[column] for row in groups[key]) for key in sorted(groups)]
        return np.array(means, dtype=np.float64)
