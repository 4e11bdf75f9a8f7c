"""Turn per-pair effects into estimates, tests and a verdict for each unit (a cell at a slot)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import extended, interval_columns
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import FIRST_TOKEN, NULL_ARMS, STEERED, TESTED_ARMS
from eps_dagster.kinds.patching.effect_measures import GAIN, LOSS
from eps_dagster.kinds.patching.samples import (
    Pair,
    Sample,
    f_with_carriers,
    finite,
    kept_pairs,
    mean,
    pairs_by_unit,
)
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.kinds.patching.verdicts import (
    carrier_means,
    exceeds_p,
    least_p,
    lies_above,
    with_verdicts,
)
from eps_dagster.stats import EFFECT, intersection_union_p

TOO_FEW = "a test needs an n of"
_ENDS = ("lo", "hi")

UNITS = extended(SQL.schema("units"), disjoint_both_nulls=pa.bool_(), first_token_n=pa.int64())


@dataclass(frozen=True)
class UnitSpec:
    """A unit is a cell at a slot.

    `by_carrier` is for two-value cells. A carrier's two directions share their anchors there and
    are not independent, so they are averaged, and carriers are counted and resampled.
    """

    cell: str
    slot: str
    family: str | None
    by_carrier: bool = False
    left_out: str | None = None  # why the bank holds none of its pairs


def summarise_units(
    units: Sequence[UnitSpec], f_cells: pa.Table, probes: pa.Table, settings: Analysis
) -> pa.Table:
    """Return one `UNITS` row per unit, in the order given. A Holm family must be given whole.

    A unit with no rows in `f_cells` is untestable, and one with none in `probes` is not probed.
    """
    pairs = pairs_by_unit(f_cells)
    kept_rows = kept_pairs(f_cells, settings)
    kept = pairs_by_unit(kept_rows)
    erasable = (
        pairs_by_unit(kept_pairs(kept_rows, settings, LOSS)) if settings.is_calibrated else {}
    )
    probe_of = {(row["cell"], row["slot"]): row for row in probes.to_pylist()}
    rows = []
    for unit in units:
        key = (unit.cell, unit.slot)
        sample = Sample(kept.get(key, []), unit.by_carrier, settings)
        losses = Sample(erasable.get(key, []), unit.by_carrier, settings, LOSS.column)
        probe = probe_of.get(key, {})
        rows.append(
            {"cell": unit.cell, "slot": unit.slot, "family": unit.family}
            | _before_exclusion(pairs.get(key, []), unit.by_carrier)
            | _effects(sample, settings)
            | (_erasure(losses, settings) if settings.is_calibrated else {})
            | _first_token_control(sample)
            | _clustered_effects(kept.get(key, []), settings)
            | _detectable_effects(sample, settings)
            | ({"untestable_reason": unit.left_out} if unit.left_out else {})
            | {
                "max_auc": finite(probe.get("max_auc")),
                "probe_band": finite(probe.get("band")),
                "probe_positive": probe.get("probe_positive"),
                "probe_sees_duplicates": probe.get("sees_duplicates"),
                "not_probed_reason": probe.get("skipped_reason") or probe.get("untestable_reason"),
            }
        )
    return pa.Table.from_pylist(with_verdicts(rows, settings), schema=UNITS)


def why_untestable(sample: Sample, settings: Analysis) -> str | None:
    """Return the reason why the sample allows no test against both nulls, or None."""
    if len(sample) and any(np.isnan(sample.series(arm)).all() for arm in NULL_ARMS):
        return "a test needs both null arms"
    if len(sample) < settings.min_pairs:
        kept = "whose ceiling shows B" if settings.is_calibrated else "whose anchors separate"
        return f"{TOO_FEW} {settings.min_pairs}, from pairs {kept}, scored in every arm"
    if settings.is_calibrated and len(set(sample.carriers)) < 2:
        return "a test needs kept pairs of two carriers"
    return None


def _before_exclusion(pairs: Sequence[Pair], by_carrier: bool) -> Row:
    rows = [pair[arm] for pair in pairs for arm in TESTED_ARMS if arm in pair]
    num_draws = sum(row["n_draws"] or 0 for row in rows)
    num_coherent = sum(row["n_coherent"] or 0 for row in rows)
    return {
        "sampling_unit": "carrier" if by_carrier else "pair",
        "n_pre_exclusion": len({row["carrier" if by_carrier else "pair_id"] for row in rows}),
        "coherent_fraction": num_coherent / num_draws if num_draws else None,
    }


def _effects(sample: Sample, settings: Analysis) -> Row:
    arms = {arm: sample.estimate(arm) for arm in TESTED_ARMS}
    row: Row = {
        "measure": settings.measure.column,
        "n_post_exclusion": len(sample),
        "untestable_reason": why_untestable(sample, settings),
        "disjoint_both_nulls": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
        "f_act_steered_mean": mean(sample.series(STEERED, "f_act")),
    }
    for arm in TESTED_ARMS:
        row |= interval_columns(arm, arms[arm])
    if row["untestable_reason"]:
        return row | {"p_iut": None}
    if not settings.is_calibrated:
        nulls = [sample.series(arm) for arm in NULL_ARMS]
        return row | {"p_iut": intersection_union_p(sample.series(STEERED), nulls)}
    bounds = [sample.excess_over(arm).hi for arm in NULL_ARMS]
    return row | {
        "p_iut": max(exceeds_p(sample.steered_minus(arm), sample.carriers) for arm in NULL_ARMS),
        "least_p": least_p(sample.carriers),
        "excess_hi": max(bound for bound in bounds if bound is not None),
    }


def _erasure(losses: Sample, settings: Analysis) -> Row:
    """A transfer erases A too, so the loss must exceed the patch's own gain as well as the nulls'
    losses. Otherwise a transfer that narrowly failed its test would pass for an erasure."""
    row: Row = {"loss_n": len(losses), **interval_columns("loss_steered", losses.estimate(STEERED))}
    row |= {f"loss_{arm}_mean": mean(losses.series(arm)) for arm in NULL_ARMS}
    if not why_untestable(losses, settings):
        gaps = [losses.steered_minus(arm) for arm in NULL_ARMS]
        gaps.append(losses.series(STEERED) - losses.series(STEERED, GAIN.column))
        row["loss_p"] = max(exceeds_p(gap, losses.carriers) for gap in gaps)
    return row


def _first_token_control(sample: Sample) -> Row:
    beyond = sample.excess_over(FIRST_TOKEN)
    return {
        "first_token_n": beyond.n,
        "first_token_mean": mean(sample.series(FIRST_TOKEN)),
        **interval_columns("beyond_first_token", beyond),
    }


def _clustered_effects(pairs: Sequence[Pair], settings: Analysis) -> Row:
    """A carrier's pairs share its question and their anchors, so they are not independent."""
    column, intervals = settings.measure.column, settings.intervals
    arms = {
        arm: intervals.clustered_mean(f_with_carriers(pairs, arm, column), scale=EFFECT)
        for arm in TESTED_ARMS
    }
    return {
        "n_carriers": arms[STEERED].n,
        "clustered_disjoint": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
        **{f"{arm}_clustered_{end}": getattr(arms[arm], end) for arm in arms for end in _ENDS},
    }


def _detectable_effects(sample: Sample, settings: Analysis) -> Row:
    """Size a single test, before Holm. The noisier contrast sets the empirical effect."""
    from scipy.special import stdtrit  # slow to load

    if not len(sample):
        return {}
    contrasts, row = np.array([sample.steered_minus(arm) for arm in NULL_ARMS]), {}
    if settings.is_calibrated:
        contrasts = np.array([carrier_means(each, sample.carriers) for each in contrasts])
        quantile_sum = stdtrit(contrasts.shape[1] - 1, [1 - settings.alpha, settings.power]).sum()
    else:
        row["mde"] = settings.mde_scale / len(sample) ** 0.5
        quantile_sum = sum(map(NormalDist().inv_cdf, (1 - settings.alpha / 2, settings.power)))
    n = contrasts.shape[1]
    if n > 1 and np.isfinite(contrasts).all() and np.ptp(contrasts, 1).any():
        row["mde_empirical"] = float(quantile_sum * contrasts.std(axis=1, ddof=1).max() / n**0.5)
    return row
