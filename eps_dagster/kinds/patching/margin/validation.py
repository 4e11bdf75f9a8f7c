"""Build the `margin_stats` asset: whether the margin tracks behaviour, and what it then says."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.core.tables import interval_columns
from eps_dagster.extend import Finding, Job, Output, Pins, Row, Services, Shard, grouped, schema
from eps_dagster.kinds.patching.design import PatchingStep, footer_note
from eps_dagster.kinds.patching.effect_measures import GAIN
from eps_dagster.kinds.patching.samples import counts
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.settings.margin import ValidationGate
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.reporting.figures import figure_exports, figure_files
from eps_dagster.stats import rank_correlation

VALIDATION = schema(
    "", n_units=pa.int64(), spearman=pa.float64(), p=pa.float64(), is_validated=pa.bool_()
)


class MarginStats(PatchingStep):
    """Estimate the margin's mean shift by unit and arm. It may be read only if it rises with F."""

    tables = {**SQL.schemas("margin_stats"), "validation": VALIDATION}
    icons = ("scipy", "matplotlib")
    effects = "f_cells"  # the asset that holds the study's behavioural F

    @property
    def column(self) -> str:
        return self.options.analysis.measure.column

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        used = self.options.model_dump(
            include={"stats": True, "estimators": True, "margin": {"validation"}}
        )
        return {"note": footer_note(self.design), **used}

    def exports(self, partition: str) -> Mapping[str, str]:
        return figure_exports("figure", "margin_validation")

    def build(self, job: Job, services: Services) -> Output:
        from eps_dagster.kinds.patching.margin.figure import validation_figure

        margins, stats = job.rows("margin", "margins"), self.options.analysis
        effects = job.rows(self.effects, self.effects)
        which = "Steered pairs, with no filter on separation."
        if self.column == GAIN.column:
            effects = [row for row in effects if counts(row, GAIN, stats.min_separation)]
            which = "Steered pairs whose ceiling shows B."
        pairs = steered_pairs(margins, [row | {"f": row[self.column]} for row in effects])
        points = unit_means(pairs)
        validation = validate(points, self.options.margin.validation, stats)
        carriers = {pair["pair_id"]: pair["carrier"] for pair in job.rows("bank", "pairs")}
        units = []
        for (cell, slot, arm), rows in grouped(margins, "cell", "slot", "arm").items():
            clusters = [carriers[row["pair_id"]] for row in rows]
            found = stats.intervals.mean([row["shift"] for row in rows], clusters, scale=None)
            lane = {"cell": cell, "slot": slot, "arm": arm, "n": found.n}
            lane |= interval_columns("shift", found)
            units.append(lane | {"is_validated": validation["is_validated"]})
        captions = [finding(validation, self.options.margin.validation), footer_note(self.design)]
        drawn = figure_files(
            lambda: validation_figure(points, pairs, [which, *captions], self.column)
        )
        return Output({"units": units, "validation": [validation], **drawn})


def steered_pairs(margins: Sequence[Row], f_cells: Sequence[Row]) -> list[Row]:
    """Join the steered arm's margins to their F, and drop those that have none."""
    effects = {(r["pair_id"], r["slot"]): r["f"] for r in f_cells if r["arm"] == "steered"}
    return [
        row | {"f": effect}
        for row in margins
        if row["arm"] == "steered"
        and (effect := effects.get((row["pair_id"], row["slot"]))) is not None
    ]


def unit_means(pairs: Sequence[Row]) -> list[Row]:
    """Average each unit in which both quantities vary, which takes two pairs."""
    means = []
    for (cell, slot), rows in grouped(pairs, "cell", "slot").items():
        values = np.array([(row["shift"], row["f"]) for row in rows])
        if np.ptp(values, axis=0).all():
            shift, f = values.mean(axis=0).tolist()
            means.append({"cell": cell, "slot": slot, "n": len(rows), "shift": shift, "f": f})
    return means


def validate(points: Sequence[Row], limits: ValidationGate, settings: Analysis) -> Row:
    shifts, effects = ([row[name] for row in points] for name in ("shift", "f"))
    n, rho, p = rank_correlation(shifts, effects, settings.estimators)
    is_validated = n >= limits.min_units and rho is not None and rho > limits.min_correlation
    if settings.is_calibrated:  # noise has a positive correlation half of the time
        is_validated = is_validated and p is not None and p < settings.alpha
    return {"n_units": n, "spearman": rho, "p": p, "is_validated": is_validated}


def finding(validation: Row, limits: ValidationGate) -> str:
    units, rho = validation["n_units"], validation["spearman"]
    if rho is None or units < limits.min_units:
        return f"The margin is not validated: {units} units vary, of {limits.min_units} needed."
    outcome = "is validated" if validation["is_validated"] else "must not be read"
    found = f"its rho with F is {rho:.2f} over {units} units (p = {validation['p']:.2g})"
    return f"The margin {outcome}: {found}."


def tracks_behaviour(shard: Shard, job: Job, limits: ValidationGate) -> Finding:
    """Across units, the margin's shift under steering rises with F."""
    (validation,) = shard.rows("validation")
    return Finding(validation["is_validated"], finding(validation, limits))
