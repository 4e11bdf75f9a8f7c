"""A patching study: its design, and its steps in the order of building."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from eps_dagster.core.sql_step import SqlStep, model_schema
from eps_dagster.core.step import Step
from eps_dagster.core.study import Columns, Report, Study
from eps_dagster.errors import InputError
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.kinds.patching.bank_cells import build_cells
from eps_dagster.kinds.patching.bank_rows import bank_columns, bank_files, read_bank_rows
from eps_dagster.kinds.patching.comparison.steps import EffectTransfer, JudgeAgreement
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.mapshift import parts as mapshift
from eps_dagster.kinds.patching.margin import parts as margin
from eps_dagster.kinds.patching.report import comparison_notes, verdict_report
from eps_dagster.kinds.patching.secondary import parts as secondary
from eps_dagster.kinds.patching.settings import PatchingSettings
from eps_dagster.kinds.patching.stage2 import parts as stage2
from eps_dagster.kinds.patching.steps.bank import Bank
from eps_dagster.kinds.patching.steps.early_gates import AnchorGate, JudgePilot
from eps_dagster.kinds.patching.steps.f_act import ActivationFraction
from eps_dagster.kinds.patching.steps.figures import footer_note, headline_figures
from eps_dagster.kinds.patching.steps.generation import Anchors, Grid
from eps_dagster.kinds.patching.steps.probe import Probe
from eps_dagster.kinds.patching.steps.scoring import AnchorScores, GridScores
from eps_dagster.kinds.patching.steps.stats import Stats, StatsJson, in_bank_order, measured_cells
from eps_dagster.kinds.patching.steps.vc_bank import ContextStates
from eps_dagster.reporting.figures import Figures
from eps_dagster.store.store import Store

SQL_ASSETS = ("pair_anchors", "f_cells")
# Each gives `TABLES`, `steps` and `figures`, and its block of the study file can switch it off.
ANALYSES = {"stage2": stage2, "mapshift": mapshift, "secondary": secondary}


class PatchingStudy(Study):
    kind = "patching"
    summary_asset = StatsJson.name
    tables: ClassVar = {
        **{step.name: step.tables for step in (Bank, ContextStates, Anchors, Grid, Probe)},
        **{step.name: step.tables for step in (AnchorScores, GridScores, ActivationFraction)},
        **{name: {name: model_schema(name)} for name in SQL_ASSETS},
        **{step.name: step.tables for step in (Stats, JudgeAgreement, EffectTransfer)},
        **margin.TABLES,
        **{name: each for analysis in ANALYSES.values() for name, each in analysis.TABLES.items()},
    }

    def __init__(self, file: StudyFile, *, is_pilot: bool = False) -> None:
        settings = file.validate(PatchingSettings)
        super().__init__(file, settings, is_pilot=is_pilot)
        bank = file.path.parent / settings.bank
        if not bank.is_file():
            raise InputError(f"{file.place('bank')}: `bank`: there is no file {bank}.")
        cells = build_cells(read_bank_rows(bank), settings, file)
        self.design = Design(settings, {cell.key: cell for cell in cells}, is_pilot)
        if not measured_cells(self.design):
            raise InputError(f"{file.place('cells')}: every cell is a control, so none has an F.")

    def make_steps(self) -> Sequence[Step]:
        design, cells = self.design, list(self.design.cells)
        variables = {"coherence_above": design.settings.measures.coherence_above}
        chosen = [each for name, each in ANALYSES.items() if getattr(design.settings, name).enabled]
        figures = [figure for analysis in chosen for figure in analysis.figures(design)]
        # The margin needs the anchors' scores and the model, so their batch runs beside the grid.
        has_margin = design.settings.margin.enabled
        in_batches = all(j.kind == "anthropic" and j.transport != "sync" for j in design.judges)
        early_scores = [AnchorScores(design)] if has_margin and in_batches else []
        transfer = EffectTransfer(design, has_recount=secondary in chosen)
        return [
            Bank(design),
            ContextStates(design),
            Anchors(design),
            JudgePilot(design),
            AnchorGate(design),
            *early_scores,
            Grid(design),
            Probe(design),
            *([] if early_scores else [AnchorScores(design)]),
            GridScores(design),
            ActivationFraction(design),
            *(SqlStep(name, cells, design.partitions_behind, variables) for name in SQL_ASSETS),
            Stats(design),
            StatsJson(design),
            *(step for analysis in chosen for step in analysis.steps(design)),
            Figures([*headline_figures(design), *figures], footer_note(design)),
            *([JudgeAgreement(design)] if not self.is_pilot else []),
            *([transfer] if design.settings.compare_with else []),
            *(margin.steps(design) if has_margin else []),  # last: the rest needs no weights
        ]

    def source_files(self) -> Sequence[Path]:
        return [self.file.path, *bank_files(self.file.path.parent / self.design.settings.bank)]

    def source_columns(self) -> Mapping[Path, Columns]:
        return bank_columns(self.file.path.parent / self.design.settings.bank)

    def counts(self) -> Mapping[str, int]:
        return design_counts(self.design, self.steps)

    def warnings(self) -> Sequence[str]:
        if self.is_pilot:
            return []
        settings, found = self.design.settings, []
        for cell in measured_cells(self.design):
            size, unit = (
                (cell.carriers, "carriers") if cell.counts_carriers else (cell.pairs, "pairs")
            )
            if len(size) < settings.stats.min_pairs:
                why = " (its two directions share their anchors)" if cell.counts_carriers else ""
                found.append(
                    f"Cell {cell.name!r} will be untestable: it has {len(size)} {unit}{why}, and a "
                    f"test needs {settings.stats.min_pairs} after exclusions. Add carriers."
                )
        if not {"shuffled", "crosstype"} <= set(settings.arms):
            found.append("Every unit will be untestable: a test needs both null arms.")
        if settings.draws.anchors < 2:
            found.append("There will be no F_act: it needs two anchor draws.")
        return found

    def report(self, store: Store) -> Report:
        tables = [store.shard(m).table("units") for m in store.all_current(self.name, "stats")]
        units = in_bank_order(pa.concat_tables(tables), self.design)
        report = verdict_report(units.to_pylist(), self.design)
        return replace(report, notes=[*report.notes, *comparison_notes(store, self.name)])


def design_counts(design: Design, steps: Mapping[str, Step]) -> dict[str, int]:
    work = {name: step.workloads() for name, step in steps.items()}
    return {
        "cells": len(design.cells),
        "contexts": sum(each.contexts for each in work["vc_bank"]),
        "pairs": sum(len(design.pairs(cell)) for cell in design.cells.values()),
        "anchor_rollouts": sum(each.rollouts for each in work["anchors"]),
        "grid_rollouts": sum(each.rollouts for each in work["grid"]),
        "judge_calls": sum(each.judge_calls for step in work.values() for each in step),
    }
