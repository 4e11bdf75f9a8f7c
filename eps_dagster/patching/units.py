"""From per-pair effects to one row per unit (a cell at a slot): estimates, tests and verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.samples import (
    FIRST_TOKEN,
    NULL_ARMS,
    STEERED,
    TESTED_ARMS,
    Pair,
    Row,
    Sample,
    estimate,
    f_with_carriers,
    finite,
    kept_pairs,
    mean,
    pairs_by_unit,
    resampling,
)
from eps_dagster.patching.verdicts import causal_verdict, lies_above, quadrant
from eps_dagster.pipeline.tables import interval_columns
from eps_dagster.stats import clustered_mean, holm, intersection_union_p

__all__ = ["UNITS", "UnitSpec", "kept_pairs", "summarise_units", "with_verdicts"]

_ENDS = ("lo", "hi")
_INTERVAL = ("mean", *_ENDS)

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
        ("n_carriers", pa.int64()),
        *[(f"{arm}_clustered_{end}", pa.float64()) for arm in TESTED_ARMS for end in _ENDS],
        ("clustered_disjoint", pa.bool_()),
        ("mde", pa.float64()),
        ("mde_empirical", pa.float64()),
        ("probe_sees_duplicates", pa.bool_()),
    ]
)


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
    pairs = pairs_by_unit(f_cells)
    kept = pairs_by_unit(kept_pairs(f_cells, settings))
    probe_of = {(row["cell"], row["slot"]): row for row in probes.to_pylist()}
    rows = []
    for unit in units:
        key = (unit.cell, unit.slot)
        sample = Sample(kept.get(key, []), unit.by_carrier)
        probe = probe_of.get(key, {})
        rows.append(
            {"cell": unit.cell, "slot": unit.slot, "family": unit.family}
            | _before_exclusion(pairs.get(key, []), unit.by_carrier)
            | _effects(sample, settings)
            | _first_token_control(sample, settings)
            | _clustered_effects(kept.get(key, []), settings)
            | _detectable_effects(sample, settings)
            | {
                "max_auc": finite(probe.get("max_auc")),
                "probe_band": finite(probe.get("band")),
                "probe_positive": probe.get("probe_positive"),
                "probe_sees_duplicates": probe.get("sees_duplicates"),
            }
        )
    return pa.Table.from_pylist(with_verdicts(rows, settings.alpha), schema=UNITS)


def with_verdicts(rows: Sequence[Row], alpha: float) -> list[Row]:
    """Add Holm's p, over each family's testable members, and the verdicts that follow from it."""
    judged: list[Row] = [row | {"p_holm": None, "holm_family_m": None} for row in rows]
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


def _effects(sample: Sample, settings: StatsSettings) -> Row:
    series = {arm: sample.series(arm) for arm in TESTED_ARMS}
    arms = {arm: estimate(series[arm], settings) for arm in TESTED_ARMS}
    is_testable = all(arms[arm].n >= settings.min_pairs for arm in TESTED_ARMS)
    nulls = [series[arm] for arm in NULL_ARMS]
    row: Row = {
        "n_post_exclusion": len(sample),
        "p_iut": intersection_union_p(series[STEERED], nulls) if is_testable else None,
        "disjoint_both_nulls": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
        "f_act_steered_mean": mean(sample.series(STEERED, "f_act")),
    }
    for arm in TESTED_ARMS:
        row |= interval_columns(arm, arms[arm])
    return row


def _first_token_control(sample: Sample, settings: StatsSettings) -> Row:
    beyond = estimate(sample.steered_minus(FIRST_TOKEN), settings)
    return {
        "first_token_n": beyond.n,
        "first_token_mean": mean(sample.series(FIRST_TOKEN)),
        **interval_columns("beyond_first_token", beyond),
    }


def _clustered_effects(pairs: Sequence[Pair], settings: StatsSettings) -> Row:
    """A carrier's pairs share its question and their anchors, so they are not independent."""
    arms = {
        arm: clustered_mean(f_with_carriers(pairs, arm), **resampling(settings))
        for arm in TESTED_ARMS
    }
    return {
        "n_carriers": arms[STEERED].n,
        "clustered_disjoint": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
        **{f"{arm}_clustered_{end}": getattr(arms[arm], end) for arm in arms for end in _ENDS},
    }


def _detectable_effects(sample: Sample, settings: StatsSettings) -> Row:
    """For a single test, before Holm. The noisier of the two contrasts sets the empirical one."""
    contrasts = np.array([sample.steered_minus(arm) for arm in NULL_ARMS])
    row: Row = {"mde": settings.mde_scale / len(sample) ** 0.5 if len(sample) else None}
    if len(sample) > 1 and np.isfinite(contrasts).all() and np.ptp(contrasts, axis=1).any():
        z = sum(map(NormalDist().inv_cdf, (1 - settings.alpha / 2, settings.power)))
        row["mde_empirical"] = float(z * contrasts.std(axis=1, ddof=1).max() / len(sample) ** 0.5)
    return row
