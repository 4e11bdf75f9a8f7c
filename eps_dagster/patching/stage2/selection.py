"""Which units go on to stage 2: the causal test of the grid, made on F_act and so with no judge."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.samples import (
    NULL_ARMS,
    STEERED,
    TESTED_ARMS,
    Row,
    Sample,
    estimate,
    pairs_by_unit,
)
from eps_dagster.patching.units import UnitSpec, with_verdicts
from eps_dagster.patching.verdicts import Verdict, lies_above
from eps_dagster.pipeline.tables import interval_columns, schema
from eps_dagster.stats import signed_rank_p

POOLED = "pooled"
CANDIDATES = schema(
    "cell slot causal_verdict",
    n=pa.int64(),
    **{f"{arm}_{part}": pa.float64() for arm in TESTED_ARMS for part in ("mean", "lo", "hi")},
    p_iut=pa.float64(),
    p_holm=pa.float64(),
    disjoint_both_nulls=pa.bool_(),
    is_selected=pa.bool_(),
)


def select_units(
    units: Sequence[UnitSpec], f_act: pa.Table, settings: StatsSettings, max_units: int
) -> list[Row]:
    """A `CANDIDATES` row per unit, in the order given. No pair is filtered on its separation,
    which only a judge could tell."""
    pairs = pairs_by_unit(f_act)
    rows = []
    for unit in units:
        steered = [pair for pair in pairs.get((unit.cell, unit.slot), []) if STEERED in pair]
        names = {"cell": unit.cell, "slot": unit.slot, "family": unit.family}
        tested = _test(Sample(steered, unit.by_carrier), settings)
        rows.append(names | tested | {"probe_positive": None})
    rows = with_verdicts(rows, settings.alpha)
    positive = [row for row in rows if row["causal_verdict"] == Verdict.POSITIVE]
    strongest = sorted(positive, key=lambda row: -row["steered_mean"])[:max_units]
    return [row | {"is_selected": row in strongest} for row in rows]


def _test(sample: Sample, settings: StatsSettings) -> Row:
    """Each null is paired with the steered arm by itself, so one need not wait for the other."""
    series = {arm: sample.series(arm, "f_act") for arm in TESTED_ARMS}
    arms = {arm: estimate(values, settings) for arm, values in series.items()}
    gaps = [series[STEERED] - series[arm] for arm in NULL_ARMS]
    gaps = [gap[np.isfinite(gap)] for gap in gaps]
    n = min(map(len, gaps))
    row: Row = {
        "n": n,
        "p_iut": max(map(signed_rank_p, gaps)) if n >= settings.min_pairs else None,
        "disjoint_both_nulls": lies_above(arms[STEERED], [arms[arm] for arm in NULL_ARMS]),
    }
    for arm, interval in arms.items():
        row |= interval_columns(arm, interval)
    return row
