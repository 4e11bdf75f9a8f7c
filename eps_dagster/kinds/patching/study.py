"""A patching study builds its design from a bank, and reports its size and its verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from eps_dagster.extend import (
    Columns,
    Conversation,
    DataFiles,
    Findings,
    InputError,
    JudgeSettings,
    Report,
    Row,
    Rubric,
    Step,
    Store,
    Study,
    StudyFile,
    unused_columns,
)
from eps_dagster.kinds.patching import findings
from eps_dagster.kinds.patching.arms import NULL_ARMS
from eps_dagster.kinds.patching.bank.cells import build_cells
from eps_dagster.kinds.patching.bank.published import PublishedBank
from eps_dagster.kinds.patching.bank.rows import BANK, bank_files, is_table, is_yaml, read_bank_rows
from eps_dagster.kinds.patching.design import Design, in_bank_order, measured_cells
from eps_dagster.kinds.patching.report import comparison_notes, verdict_report


class PatchingStudy(Study):
    design: Design
    _table: DataFiles | None = None  # the bank, if it is one

    @property
    def _bank(self) -> Path:
        return self.file.path.parent / self.settings.bank.file

    @property
    def _reads_rows(self) -> bool:
        judges = (self.settings.judge, *(cell.judge for cell in self.settings.cells.values()))
        return any(judge and judge.kind == "python" for judge in judges)

    def make_design(self) -> Design:
        file, settings = self.file, self.settings
        if not self._bank.is_file():
            raise InputError(f"{file.place('bank')}: `bank`: there is no file {self._bank}.")
        if is_table(self._bank):
            self._table = DataFiles(file, settings.bank, BANK, "bank", is_whole=self._reads_rows)
        elif settings.bank.columns:
            raise InputError(f"{self._bank} is no table, so `columns` cannot be applied to it.")
        rows = read_bank_rows(self._bank, self._table.local_table() if self._table else None)
        cells = build_cells(rows, settings, file)
        return measurable(Design(settings, {cell.key: cell for cell in cells}, self.is_pilot), file)

    def data_files(self) -> list[DataFiles]:
        return [self._table] if self._table else []

    def source_files(self) -> Sequence[Path]:
        return [self.file.path, *bank_files(self._bank)]

    def source_columns(self) -> Mapping[Path, Columns]:
        is_published = not (self._table or is_yaml(self._bank))  # YAML holds no key that is unread
        return {self._bank: PublishedBank} if is_published else super().source_columns()

    def rubrics(self) -> Sequence[tuple[Row, JudgeSettings, Rubric]]:
        return [
            ({"cell": cell.name, "value": each.value, "carrier": each.carrier}, cell.judge, rubric)
            for cell in self.design.cells.values()
            for each in cell.contexts
            if (rubric := each.rubric) and cell.owner == cell.key
        ]

    def counts(self) -> Mapping[str, int]:
        return design_counts(self.design, self.steps)

    def typical_prompts(self) -> Sequence[Conversation]:
        return [each.conversation for cell in self.design.cells.values() for each in cell.contexts]

    def warnings(self) -> Sequence[str]:
        settings, found = self.design.settings, unused_columns(self.data_files())
        if self.is_pilot:
            return found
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
        if not set(NULL_ARMS) <= set(settings.arms):
            found.append("Every unit will be untestable: a test needs both null arms.")
        if settings.draws.anchors < 2:
            found.append("There will be no F_act: it needs two anchor draws.")
        return found

    def report(self, store: Store) -> Report:
        report = verdict_report(self._units(store), self.design)
        return replace(report, notes=[*report.notes, *comparison_notes(store, self.name)])

    def asked(self) -> str:
        return findings.asked(self.design)

    def findings(self, store: Store) -> Findings:
        return findings.findings(self._units(store), self.design)

    def _units(self, store: Store) -> list[Row]:
        tables = [store.shard(m).table("units") for m in store.all_current(self.name, "stats")]
        return in_bank_order(pa.concat_tables(tables), self.design).to_pylist()


def design_counts(design: Design, steps: Mapping[str, Step]) -> dict[str, int]:
    work = {name: step.workloads() for name, step in steps.items()}
    return {
        "cells": len(design.cells),
        "contexts": sum(each.contexts for each in work["vc_bank"]),
        "pairs": sum(len(design.pairs(cell)) for cell in design.cells.values()),
        "anchor_rollouts": sum(each.rollouts for each in work["anchors"]),
        "grid_rollouts": sum(each.rollouts for each in work["grid"]),
        "judge_calls": sum(each.calls for step in work.values() for each in step),
    }


def measurable(design: Design, file: StudyFile) -> Design:
    if not measured_cells(design):
        raise InputError(f"{file.place('cells')}: every cell is a control, so none has an F.")
    kinds = {p.a.rubric.kind for cell in design.cells.values() for p in cell.pairs if p.a.rubric}
    if design.settings.margin.enabled and kinds <= {"query"}:
        raise InputError(
            f"{file.place('margin')}: `margin`: it would have no answers to compare, since each "
            "cell's answers fit one carrier's question alone. Give the values a `descriptor` that "
            "holds at every carrier, or switch the margin off."
        )
    return design
