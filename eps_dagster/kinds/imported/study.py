"""An imported run as a study: its first assets are read, and the rest are worked out as ever."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from eps_dagster.core.sql_step import SqlStep
from eps_dagster.core.step import WHOLE, Step
from eps_dagster.core.study import Columns, Study
from eps_dagster.errors import InputError
from eps_dagster.inputs.models import Pins, Unpinned
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.kinds.imported import steps
from eps_dagster.kinds.imported.archive import archive_files, read_archive
from eps_dagster.kinds.imported.catalogue import textless_pair
from eps_dagster.kinds.imported.scores import JUDGE, SCORE_ASSETS
from eps_dagster.kinds.imported.settings import read_settings
from eps_dagster.kinds.patching.bank import Cell
from eps_dagster.kinds.patching.comparison.steps import EffectTransfer
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.secondary import parts as secondary
from eps_dagster.kinds.patching.secondary.study_step import SecondaryReads
from eps_dagster.kinds.patching.secondary.tables import DRAW_READS
from eps_dagster.kinds.patching.settings import CellSettings
from eps_dagster.kinds.patching.steps.figures import footer_note, headline_figures
from eps_dagster.kinds.patching.steps.probe import Probe
from eps_dagster.kinds.patching.steps.stats import measured_cells
from eps_dagster.kinds.patching.study import SQL_ASSETS, PatchingStudy
from eps_dagster.reporting.figures import Figures, FigureSpec
from eps_dagster.store.store import Store


class ImportedStudy(PatchingStudy):
    kind = "imported"

    def __init__(self, file: StudyFile, *, is_pilot: bool = False) -> None:
        settings = self._settings = read_settings(file)
        if is_pilot:
            raise InputError(f"{settings.name} is imported, and generates nothing to pilot.")
        Study.__init__(self, file, settings, is_pilot=False)  # there is no bank to read
        self._folder = file.path.parent / settings.files
        self._archive = read_archive(self._folder, file.place("files"))
        self._held = self._archive.assets.keys()
        for name in settings.cells.keys() - self._archive.cells.keys():
            raise InputError(f"{file.place('cells', name)}: the run has no cell {name!r}.")
        needed = {"tables": {"f_cells"}, "scores": {"anchor_scores", "judge_scores"}}
        if not needed[settings.f_from] <= self._held:
            raise InputError(f"{file.place('f_from')}: no {settings.f_from} were imported.")
        if settings.f_from == "tables" and settings.estimators == "calibrated":
            raise InputError(
                f"{file.place('estimators')}: the calibrated estimators need each rubric's own "
                "scores, which the per-pair tables lack. Import the run with its scores and set "
                "`f_from: scores`, or set `estimators: published`."
            )
        self.design = Design(settings, {cell.key: cell for cell in self._cells()})
        if not measured_cells(self.design):
            raise InputError(f"{file.place('cells')}: every cell is a control, so none has an F.")

    def source_files(self) -> Sequence[Path]:
        return [self.file.path, *archive_files(self._folder)]

    def source_columns(self) -> Mapping[Path, Columns]:
        return {}

    def pins(self, store: Store, *, hold: bool = True) -> Pins:
        return Unpinned(store, self.account, self._folder)

    def make_steps(self) -> Sequence[Step]:
        design, cells = self.design, list(self.design.cells)
        has_states, has_secondary = "vc_bank" in self._held, design.settings.secondary.enabled
        effects: list[Step] = [self._imported(name, cells) for name in SQL_ASSETS]
        reads: list[Step] = [self._imported(DRAW_READS, cells), steps.PairReads(design)]
        if self._settings.f_from == "scores":
            variables = {"coherence_above": design.settings.measures.coherence_above}
            effects = [SqlStep(n, cells, design.partitions_behind, variables) for n in SQL_ASSETS]
            reads = [steps.DrawReadsWithoutStates(design), SecondaryReads(design)]
        headline = [f for f in headline_figures(design) if has_states or f.name != "read_write"]
        figures = [*headline, *(self._figures() if has_secondary else ())]
        has_recount = has_secondary and self._settings.f_from == "scores"
        transfer = EffectTransfer(design, has_recount=has_recount)
        return [
            self._imported("bank", cells),
            *([self._imported("vc_bank", cells)] if has_states else []),
            *self._answers(),
            Probe(design) if has_states else self._imported("probe", cells),
            self._imported("f_act", cells),
            *effects,
            steps.ImportedStats(design),
            steps.ImportedSummary(design),
            *(reads if has_secondary else []),
            Figures(figures, footer_note(design)),
            *([transfer] if design.settings.compare_with else []),
        ]

    def counts(self) -> Mapping[str, int]:
        rows = self._archive.rows
        return {
            "cells": len(self.design.cells),
            "contexts": rows("contexts", "bank"),
            "pairs": rows("pairs", "bank"),
            "anchor_rollouts": rows("rollouts", "anchors"),
            "grid_rollouts": rows("rollouts", "grid"),
            "judge_scores": rows("scores", *SCORE_ASSETS.values()),
        }

    def _cells(self) -> Iterator[Cell]:
        for name, held in self._archive.cells.items():
            fixed = held.fixed.model_dump(exclude_defaults=True)
            options = self._settings.cells.get(name, CellSettings()).model_copy(update=fixed)
            owner = options.contexts_from or name
            pairs = tuple(textless_pair(name, owner, *pair) for pair in held.pairs)
            contexts = tuple(dict.fromkeys(side for pair in pairs for side in (pair.a, pair.b)))
            yield Cell(name, options, options.route, JUDGE, contexts, pairs)

    def _answers(self) -> Iterator[Step]:
        """Without answers, each asset is one empty partition, for other studies' comparisons."""
        cells = list(self.design.cells)
        for stage, scores in SCORE_ASSETS.items():
            keys = list(self.design.blocks) if stage == "grid" else cells
            if stage in self._held or stage != "stage2":
                for name in (stage, scores):
                    yield self._imported(name, keys if stage in self._held else [WHOLE])

    def _imported(self, name: str, keys: Sequence[str]) -> Step:
        judge = {"judge": [{"kind": "imported", "model": JUDGE.model}]}
        about: dict[str, Any] = {
            "model": self.model.name,
            **(judge if name in SCORE_ASSETS.values() else {}),
        }
        if name == "f_cells":  # our SQL reads it, and so needs every column
            about["columns"] = self.tables[name][name].names
        return steps.Imported(name, keys, self.tables[name], self._archive, self._folder, about)

    def _figures(self) -> Iterator[FigureSpec]:
        """Those for which there is something to draw. One by depth marks the kinds of layer, which
        the files do not give."""
        absent = {"model"}
        if self._settings.f_from == "tables":
            absent.add("draw_rates")
        for figure in secondary.figures(self.design):
            if not any(absent & set(read.files) for read in figure.reads):
                yield figure
