"""From per-pair effects to one row per unit (a cell at a slot): estimates, tests and verdicts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.verdicts import causal_verdict, lies_above, quadrant
from eps_dagster.stats import Estimate, bootstrap_mean, holm, intersection_union_p

STEERED, FIRST_TOKEN = "steered", "first_token"
NULL_ARMS = ("shuffled", "crosstype")
TESTED_ARMS = (STEERED, *NULL_ARMS)

_INTERVAL = ("mean", "lo", "hi")

UNITS = pa.schema(
    [
        ("cell", pa.string()),
        ("slot", pa.string()),
        ("family", pa.string()),
        ("n_post_exclusion", pa.int64()),
        *[(f"{arm}_{part}", pa.float64()) for arm in TESTED_ARMS for part in _INTERVAL],
        ("p_iut", pa.float64()),
        ("p_holm", pa.float64()),
        ("causal_verdict", pa.string()),
        ("max_auc", pa.float64()),
        ("probe_positive", pa.bool_()),
        ("quadrant", pa.string()),
        ("n_pre_exclusion", pa.int64()),
        ("sampling_unit", pa.string()),  # what the three n columns count: pair or carrier
        ("holm_family_m", pa.int64()),
        ("disjoint_both_nulls", pa.bool_()),
        ("probe_band", pa.float64()),
        ("coherent_fraction", pa.float64()),
        ("f_act_steered_mean", pa.float64()),
        ("first_token_n", pa.int64()),
        ("first_token_mean", pa.float64()),
        *[(f"beyond_first_token_{part}", pa.float64()) for part in _INTERVAL],
    ]
)

Row = dict[str, Any]
Pair = dict[str, Row]  # one pair's rows of f_cells at one slot, by arm


@dataclass(frozen=True)
class UnitSpec:
    """A cell at a slot.

    `by_carrier` is for two-value cells. A carrier's two directions share their anchors there and
    are not independent, so they are averaged, and carriers are counted and resampled.
    """

    cell: str
    slot: str
    family: str | None
    by_carrier: bool = False


def summarise_units(
    units: Sequence[UnitSpec], f_cells: pa.Table, probes: pa.Table, settings: StatsSettings
) -> pa.Table:
    """One `UNITS` row per unit, in the order given. A Holm family must be given whole.

    A unit with no rows in `f_cells` is untestable, and one with none in `probes` is not probed.
    """
    pairs = _pairs_by_unit(f_cells)
    kept = _pairs_by_unit(kept_pairs(f_cells, settings))
    probe_of = {(row["cell"], row["slot"]): row for row in probes.to_pylist()}
    rows = []
    for unit in units:
        key = (unit.cell, unit.slot)
        probe = probe_of.get(key, {})
        rows.append(
            {"cell": unit.cell, "slot": unit.slot, "family": unit.family}
            | _before_exclusion(pairs.get(key, []), unit.by_carrier)
            | _effects(kept.get(key, []), unit.by_carrier, settings)
            | {
                "max_auc": _number(probe.get("max_auc")),
                "probe_band": _number(probe.get("band")),
                "probe_positive": probe.get("probe_positive"),
            }
        )
    return pa.Table.from_pylist(with_verdicts(rows, settings.alpha), schema=UNITS)


def kept_pairs(f_cells: pa.Table, settings: StatsSettings) -> pa.Table:
    """The rows of `f_cells`, of every arm, whose pair enters the statistics at that slot.

    A pair is kept if its anchors separate and it has an F in the steered arm and in each null arm
    that its cell ran. An arm that ran at one slot only thus leaves no pair at the other.
    """
    rows = f_cells.to_pylist()
    required = defaultdict(lambda: {STEERED})
    scored = defaultdict(set)
    for row in rows:
        if row["arm"] in NULL_ARMS:
            required[row["cell"]].add(row["arm"])
        f_beh, separation = _number(row["f_beh"]), _number(row["separation"])
        is_separated = separation is not None and abs(separation) >= settings.min_separation
        if is_separated and f_beh is not None:
            scored[_pair_key(row)].add(row["arm"])
    is_kept = [required[row["cell"]] <= scored[_pair_key(row)] for row in rows]
    return f_cells.filter(pa.array(is_kept, pa.bool_()))


def with_verdicts(rows: Sequence[Row], alpha: float) -> list[Row]:
    """Add what depends on the other units: Holm's p, over each family's testable members, and
    the verdict and quadrant that follow from it."""
    judged = [row | {"p_holm": None, "holm_family_m": None} for row in rows]
    families = defaultdict(list)
    for row in judged:
        if row["family"] is not None and row["p_iut"] is not None:
            families[row["family"]].append(row)
    for members in families.values():
        for row, p_holm in zip(members, holm([row["p_iut"] for row in members]), strict=True):
            row.update(p_holm=float(p_holm), holm_family_m=len(members))
    for row in judged:
        verdict = causal_verdict(row["p_iut"], row["p_holm"], row["disjoint_both_nulls"], alpha)
        row["causal_verdict"] = verdict.value
        row["quadrant"] = quadrant(verdict, row["probe_positive"]).value
    return judged


def _before_exclusion(pairs: Sequence[Pair], by_carrier: bool) -> Row:
    rows = [pair[arm] for pair in pairs for arm in TESTED_ARMS if arm in pair]
    num_draws = sum(row["n_draws"] or 0 for row in rows)
    num_coherent = sum(row["n_coherent"] or 0 for row in rows)
    return {
        "sampling_unit": "carrier" if by_carrier else "pair",
        "n_pre_exclusion": len({row["carrier" if by_carrier else "pair_id"] for row in rows}),
        "coherent_fraction": num_coherent / num_draws if num_draws else None,
    }


def _effects(pairs: Sequence[Pair], by_carrier: bool, settings: StatsSettings) -> Row:
    clusters = _by_carrier(pairs) if by_carrier else [[pair] for pair in pairs]

    def sample(read: Callable[[Pair], float | None]) -> NDArray[np.float64]:
        """One value per cluster, NaN where it has none, so that all series stay aligned."""
        return np.array([_mean(map(read, cluster)) for cluster in clusters], dtype=np.float64)

    estimate = partial(
        bootstrap_mean,
        draws=settings.bootstrap_draws,
        seed=settings.bootstrap_seed,
        confidence=settings.confidence,
    )
    f_beh = {arm: sample(partial(_value, arm=arm)) for arm in (*TESTED_ARMS, FIRST_TOKEN)}
    arms = {arm: estimate(values) for arm, values in f_beh.items()}
    is_testable = all(arms[arm].n >= settings.min_pairs for arm in TESTED_ARMS)
    nulls = [f_beh[arm] for arm in NULL_ARMS]

    row: Row = {
        "n_post_exclusion": len(clusters),
        "p_iut": intersection_union_p(f_beh[STEERED], nulls) if is_testable else None,
        "disjoint_both_nulls": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
        "f_act_steered_mean": _mean(sample(partial(_value, arm=STEERED, column="f_act"))),
        "first_token_n": arms[FIRST_TOKEN].n,
        "first_token_mean": arms[FIRST_TOKEN].mean,
    }
    for arm in TESTED_ARMS:
        row |= _interval_columns(arm, arms[arm])
    return row | _interval_columns("beyond_first_token", estimate(sample(_beyond_first_token)))


def _beyond_first_token(pair: Pair) -> float | None:
    steered, first_token = _value(pair, STEERED), _value(pair, FIRST_TOKEN)
    return None if steered is None or first_token is None else steered - first_token


def _interval_columns(name: str, estimate: Estimate) -> Row:
    return {f"{name}_{part}": getattr(estimate, part) for part in _INTERVAL}


def _pairs_by_unit(f_cells: pa.Table) -> dict[tuple[str, str], list[Pair]]:
    """Each unit's pairs in order of id, which fixes what the bootstrap's seed draws."""
    pairs: dict[tuple[str, str, str], Pair] = defaultdict(dict)
    for row in f_cells.to_pylist():
        pair = pairs[_pair_key(row)]
        if row["arm"] in pair:
            raise ValueError(f"f_cells has two {row['arm']} rows for {_pair_key(row)}")
        pair[row["arm"]] = row
    units = defaultdict(list)
    for cell, slot, pair_id in sorted(pairs):
        units[cell, slot].append(pairs[cell, slot, pair_id])
    return dict(units)


def _by_carrier(pairs: Sequence[Pair]) -> list[list[Pair]]:
    carriers = defaultdict(list)
    for pair in pairs:
        carriers[pair[STEERED]["carrier"]].append(pair)
    return [carriers[carrier] for carrier in sorted(carriers)]


def _pair_key(row: Row) -> tuple[str, str, str]:
    return row["cell"], row["slot"], row["pair_id"]


def _value(pair: Pair, arm: str, column: str = "f_beh") -> float | None:
    return _number(pair[arm][column]) if arm in pair else None


def _mean(values: Iterable[float | None]) -> float | None:
    present = [number for number in map(_number, values) if number is not None]
    return fmean(present) if present else None


def _number(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
