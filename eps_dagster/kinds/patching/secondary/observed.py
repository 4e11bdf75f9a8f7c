"""Turn a column of per-pair rows into the independent observations that an interval needs."""

from collections.abc import Iterable, Sequence

from eps_dagster.core.tables import grouped
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.stats import EFFECT, Estimate, Scale


class Estimator:
    """Observations are pairs in id order, as in the unit table, or a two-value cell's carriers."""

    def __init__(self, settings: Analysis, two_value_cells: Iterable[str] = ()) -> None:
        self.settings, self._two_value_cells = settings, set(two_value_cells)

    def __call__(self, rows: Sequence[Row], column: str, scale: Scale = EFFECT) -> Estimate:
        groups = self._observations(rows, column)
        means = [mean(row[column] for row in group) for group in groups]
        return self.settings.intervals.mean(means, [g[0]["carrier"] for g in groups], scale=scale)

    def mean(self, rows: Sequence[Row], column: str) -> float | None:
        means = (mean(row[column] for row in group) for group in self._observations(rows, column))
        return mean(each for each in means if each is not None)

    def _observations(self, rows: Sequence[Row], column: str) -> list[list[Row]]:
        by_carrier = any(row["cell"] in self._two_value_cells for row in rows)
        present = (row for row in rows if row[column] is not None)
        groups = grouped(present, "carrier" if by_carrier else "pair_id")
        return [groups[key] for key in sorted(groups)]
