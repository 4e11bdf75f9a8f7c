"""Which figures a design can have, and what each one reads."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Read
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.samples import NULL_ARMS
from eps_dagster.kinds.patching.secondary.groups import groups_of
from eps_dagster.kinds.patching.secondary.tables import SECONDARY
from eps_dagster.kinds.patching.steps.stats import families, measured_cells
from eps_dagster.reporting.figures import FigureSpec

if TYPE_CHECKING:
    from eps_dagster.reporting.plotting import Plot


def figures(design: Design) -> list[FigureSpec]:
    options = design.settings
    settings = {
        "cells": [[cell.name, cell.owner] for cell in design.cells.values()],
        "slots": list(options.slots),
        "max_cap_share": options.gates.cap_hit.max_share,
        **groups_of(design).as_json(),
        **options.analysis.model_dump(include={"min_pairs", "min_separation", "estimators"}),
        **options.secondary.model_dump(mode="json", include={"max_len_delta", "ordinal_cells"}),
    }
    return [
        FigureSpec(name, reads, partial(_draw, name, design), settings)
        for name, reads in _declared(design)
    ]


def _declared(design: Design) -> Iterator[tuple[str, list[Read]]]:
    cells, measured = list(design.cells), [cell.key for cell in measured_cells(design)]
    units, model = Read("stats", families(design), ("units",)), Read("bank", cells[:1], ("model",))
    probes, groups = Read("probe", cells, ("probes", "curves")), groups_of(design)

    def with_units(*tables: str) -> list[Read]:
        return [units, Read(SECONDARY, [WHOLE], tables)]

    yield "probe_layers", [probes, model]
    for slot in design.settings.slots:
        yield f"probe_curves_{slot}", [probes, model]
    if groups.routes:
        yield "route_contrasts", [units]
        yield "route_contrasts_pairs", with_units("pair_effects")
    if groups.conflicts:
        yield "conflict_balance", with_units("conflict_balance")
        yield "conflict_balance_pairs", with_units("conflict_balance", "pair_effects")
    if groups.series:
        yield "recency_load", with_units("level_slopes")
        yield "recency_load_pairs", [Read(SECONDARY, [WHOLE], ("pair_effects",))]
    yield "diagnostics", with_units("draw_rates", "disruption")
    anchors = "f_cells" if design.settings.analysis.is_calibrated else "pair_anchors"
    yield "anchor_separation", [Read(anchors, measured, (anchors,))]
    yield "length_matched", [*with_units("length_matched"), Read("bank", measured, ("pairs",))]
    if design.draws.anchors >= 2:
        yield "f_act_layers", [*with_units("f_act_layers"), model]
        yield "act_beh_agreement", [*with_units("f_act_layers", "act_agreement"), model]
    for arm in NULL_ARMS:
        if arm in design.settings.arms:
            yield f"{arm}_by_donor", with_units("null_breakouts", "pair_effects")


def _draw(name: str, design: Design, job: Job, note: str) -> Plot:
    from eps_dagster.kinds.patching.secondary.drawing import Drawing

    return Drawing(design, job.table, note).draw(name)
