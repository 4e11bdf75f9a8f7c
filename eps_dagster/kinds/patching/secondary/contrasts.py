"""Compare cells with each other. `kept` holds rows of `pair_effects`, after exclusion."""

from collections.abc import Iterator, Sequence

import numpy as np

from eps_dagster.core.tables import grouped, interval_columns
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.kinds.patching.secondary.groups import Route, Series
from eps_dagster.kinds.patching.secondary.observed import Estimator
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.stats import EFFECT, Scale

_SHIFT = Scale(-2, 2, max_step=1)  # of a judge's contrast, which lies between -1 and 1


def route_contrasts(
    routes: Sequence[Route], slots: Sequence[str], kept: Sequence[Row], settings: Analysis
) -> Iterator[Row]:
    """Two routes' values need not correspond, but their carriers do, so those are the units."""
    lanes, column = grouped(kept, "cell", "slot", "arm"), settings.measure.column
    for route in routes:
        for cell in route.variants:
            for slot in slots:
                variant, reference = (
                    [(row["carrier"], row[column]) for row in lanes.get((name, slot, STEERED), [])]
                    for name in (cell, route.reference)
                )
                difference = settings.intervals.clustered_difference(
                    variant, reference, scale=EFFECT
                )
                yield {
                    "route": route.name,
                    "cell": cell,
                    "reference": route.reference,
                    "slot": slot,
                    "n_carriers": difference.n,
                    "steered_mean": mean(value for _, value in variant),
                    "reference_mean": mean(value for _, value in reference),
                    **interval_columns("difference", difference),
                }


def level_slopes(
    all_series: Sequence[Series], slots: Sequence[str], kept: Sequence[Row], estimator: Estimator
) -> Iterator[Row]:
    """A line is fitted to each pair that is kept at two or more levels, and its slopes averaged."""
    lanes, column = grouped(kept, "slot", "arm"), estimator.settings.measure.column
    for series in all_series:
        steepest = 1 / (max(series.levels.values()) - min(series.levels.values()))
        for slot in slots:
            slopes = []
            for name, rows in trajectories(series, lanes.get((slot, STEERED), [])).items():
                levels = [series.levels[row["cell"]] for row in rows]
                if len(set(levels)) > 1:
                    slope = np.polyfit(levels, [row[column] for row in rows], deg=1)[0]
                    slopes.append(rows[0] | {"pair_id": name, "slope": float(slope)})
            found = estimator(slopes, "slope", Scale(-steepest, steepest))
            yield {
                "series": series.name,
                "first_cell": next(iter(series.levels)),
                "slot": slot,
                "n": found.n,
                **interval_columns("slope", found),
            }


def trajectories(series: Series, rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Follow the same values and carrier through a series, keyed by pair id less its cell."""
    members = (row for row in rows if row["cell"] in series.levels)
    by_level = sorted(members, key=lambda row: series.levels[row["cell"]])
    matched = grouped(by_level, "value_a", "value_b", "carrier").values()
    return {each[0]["pair_id"].partition("::")[2]: each for each in matched}


def conflict_balance(
    lanes: Sequence[tuple[str, str, str]], kept: Sequence[Row], estimator: Estimator
) -> Iterator[Row]:
    """Yield a row for each (cell, slot, arm). In a conflict pair, rubric A is what context A
    instructs and rubric B what it demonstrates. So the judge's contrast is the balance between the
    two, and the shift over the anchors' separation is F_beh. `kept` are the rows that count for
    that F."""
    by_lane = grouped(kept, "cell", "slot", "arm")
    for cell, slot, arm in lanes:
        rows = [row for row in by_lane.get((cell, slot, arm), []) if row["f_beh"] is not None]
        shift = estimator(rows, "delta_shift", _SHIFT)
        yield {
            "cell": cell,
            "slot": slot,
            "arm": arm,
            "n": shift.n,
            **{
                f"{state}_balance": estimator.mean(rows, f"delta_{state}")
                for state in ("floor", "patched", "ceiling")
            },
            **interval_columns("shift", shift),
            **interval_columns("normalised", estimator(rows, "f_beh")),
        }
