"""Select the units for stage 2 by the grid's causal test, made on F_act and so with no judge."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import interval_columns
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import NULL_ARMS, STEERED, TESTED_ARMS
from eps_dagster.kinds.patching.samples import Sample, pairs_by_unit
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UnitSpec
from eps_dagster.kinds.patching.verdicts import (
    Verdict,
    exceeds_p,
    least_p,
    lies_above,
    with_verdicts,
)
from eps_dagster.stats import signed_rank_p

POOLED = "pooled"


def select_units(
    units: Sequence[UnitSpec], f_act: pa.Table, settings: Analysis, max_units: int
) -> list[Row]:
    """Return a row per unit, in the order given. No pair is filtered on its separation,
    which only a judge could tell.

    The choice decides what is generated, so the published test makes it under either estimators.
    """
    screened = _candidates(units, f_act, settings.model_copy(update={"estimators": "published"}))
    positive = [row for row in screened if row["causal_verdict"] == Verdict.POSITIVE]
    strongest = sorted(positive, key=lambda row: -row["steered_mean"])[:max_units]
    rows = _candidates(units, f_act, settings) if settings.is_calibrated else screened
    return [row | {"is_selected": s in strongest} for row, s in zip(rows, screened, strict=True)]


def _candidates(units: Sequence[UnitSpec], f_act: pa.Table, settings: Analysis) -> list[Row]:
    pairs = pairs_by_unit(f_act)
    rows = []
    for unit in units:
        steered = [pair for pair in pairs.get((unit.cell, unit.slot), []) if STEERED in pair]
        names = {"cell": unit.cell, "slot": unit.slot, "family": unit.family}
        tested = _test(Sample(steered, unit.by_carrier, settings, "f_act"), settings)
        rows.append(names | tested | {"probe_positive": None})
    return with_verdicts(rows, settings)


def _test(sample: Sample, settings: Analysis) -> Row:
    """Each null is paired with the steered arm by itself, so one need not wait for the other."""
    arms = {arm: sample.estimate(arm) for arm in TESTED_ARMS}
    gaps = [sample.series(STEERED) - sample.series(arm) for arm in NULL_ARMS]
    paired = [
        (gap[np.isfinite(gap)], list(compress(sample.carriers, np.isfinite(gap)))) for gap in gaps
    ]
    n, p_iut, least = min(len(gap) for gap, _ in paired), None, None
    if n >= settings.min_pairs and not settings.is_calibrated:
        p_iut = max(signed_rank_p(gap) for gap, _ in paired)
    elif n >= settings.min_pairs and all(len(set(carriers)) > 1 for _, carriers in paired):
        p_iut = max(exceeds_p(gap, carriers) for gap, carriers in paired)
        least = max(least_p(carriers) for _, carriers in paired)
    row: Row = {
        "n": n,
        "p_iut": p_iut,
        "least_p": least,
        "disjoint_both_nulls": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
    }
    for arm, interval in arms.items():
        row |= interval_columns(arm, interval)
    return row
