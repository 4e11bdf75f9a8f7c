"""Compute the unit table again on part of the data, and report what that changes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import grouped
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UnitSpec, summarise_units
from eps_dagster.stats import rank_correlation, sign_flip_p

_RECOUNTED = ("steered_mean", "steered_lo", "steered_hi", "p_holm", "causal_verdict")


def cap_exclusion(units: Sequence[Row], restricted: pa.Table, settings: Analysis) -> Iterator[Row]:
    """`restricted` is `f_cells` without the answers that hit the cap."""
    for full, part in zip(units, _recount(units, restricted, settings), strict=True):
        yield (
            _beside(full, part)
            | {column: part[column] for column in ("quadrant", "f_act_steered_mean")}
            | escalation(full, part)
        )


def escalation(full: Row, part: Row) -> Row:
    """A trigger is missing where one of the numbers that it compares is. The sign of a mean that
    cannot be told from zero is noise, so its flip is recorded and does not escalate."""
    mean, low, high = (full[f"steered_{name}"] for name in ("mean", "lo", "hi"))
    moved = part["steered_mean"]
    row = {
        "sign_flips": None if None in (mean, moved) else mean * moved < 0,
        "verdict_changes": full["causal_verdict"] != part["causal_verdict"],
        "leaves_interval": None if None in (low, moved) else not low <= moved <= high,
        "quadrant_changes": full["quadrant"] != part["quadrant"],
    }
    if low is not None and low == high and moved is not None:
        # Equal values give an interval of no width, which another order of summing can miss.
        row["leaves_interval"] = not math.isclose(moved, low, abs_tol=1e-12)
    is_clear_of_zero = low is not None and not low <= 0 <= high
    counted = row | {"sign_flips": row["sign_flips"] and is_clear_of_zero}
    return row | {"escalates": any(counted.values())}


def length_matched(
    units: Sequence[Row], kept: pa.Table, max_len_delta: int, settings: Analysis
) -> Iterator[Row]:
    """`kept` holds the rows of `f_cells` that the unit table counts."""
    matched = kept.filter(pc.abs(pc.field("len_delta")) <= max_len_delta)
    lanes = grouped(kept.to_pylist(), "cell", "slot", "arm")
    for full, part in zip(units, _recount(units, matched, settings), strict=True):
        rows = lanes.get((full["cell"], full["slot"], STEERED), [])
        lengths, effects = (
            [r[name] for r in rows] for name in ("len_delta", settings.measure.column)
        )
        _, rho, p = rank_correlation(lengths, effects, "published")
        if settings.is_calibrated and rho is not None:
            p = _p_over_carriers(lengths, effects, [row["carrier"] for row in rows])
        yield _beside(full, part) | {"len_delta_rho": rho, "len_delta_p": p}


def _p_over_carriers(x: Sequence[float], y: Sequence[float], carriers: Sequence[str]) -> float:
    """Return a rank correlation's two-sided p, for pairs independent only across carriers."""
    from scipy.stats import rankdata  # slow to load

    products = np.prod([rankdata(each) - (len(each) + 1) / 2 for each in (x, y)], axis=0)
    return min(1.0, 2 * min(sign_flip_p(sign * products, carriers) for sign in (1, -1)))


def _recount(units: Sequence[Row], f_cells: pa.Table, settings: Analysis) -> list[Row]:
    """Keep the same families and probes. Holm's m follows the units that are still testable."""
    specs = [
        UnitSpec(unit["cell"], unit["slot"], unit["family"], unit["sampling_unit"] == "carrier")
        for unit in units
    ]
    return summarise_units(specs, f_cells, pa.Table.from_pylist(units), settings).to_pylist()


def _beside(full: Row, part: Row) -> Row:
    return {
        "cell": full["cell"],
        "slot": full["slot"],
        "full_n": full["n_post_exclusion"],
        "full_mean": full["steered_mean"],
        "full_verdict": full["causal_verdict"],
        "n": part["n_post_exclusion"],
        **{column: part[column] for column in _RECOUNTED},
    }
