"""A ladder study: its design, and its steps in the order of building."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from eps_dagster.core.sql_step import SqlStep, model_schema
from eps_dagster.core.step import Step
from eps_dagster.core.study import Report, Study
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.kinds.ladder.decay import parts as decay
from eps_dagster.kinds.ladder.design import ladder_design, require_judgeable
from eps_dagster.kinds.ladder.figures.specs import decay_figures, ladder_figures
from eps_dagster.kinds.ladder.report import ladder_report
from eps_dagster.kinds.ladder.settings import LadderSettings
from eps_dagster.kinds.ladder.steps.anchor_gate import LadderGrid, RungGate
from eps_dagster.kinds.ladder.steps.bank import LadderBank
from eps_dagster.kinds.ladder.steps.donor_identity import DonorIdentity
from eps_dagster.kinds.ladder.steps.reads import LadderReads
from eps_dagster.kinds.ladder.steps.scoring import ConjunctScores, LadderAnchorScores
from eps_dagster.kinds.ladder.steps.stats import LadderJson, LadderStats
from eps_dagster.kinds.ladder.steps.transfer import Transfer
from eps_dagster.kinds.ladder.trends import MIN_RUNGS
from eps_dagster.kinds.patching.margin.margins import Margins
from eps_dagster.kinds.patching.margin.pools import Pools
from eps_dagster.kinds.patching.margin.validation import MarginStats
from eps_dagster.kinds.patching.steps.early_gates import JudgePilot
from eps_dagster.kinds.patching.steps.f_act import ActivationFraction
from eps_dagster.kinds.patching.steps.figures import footer_note
from eps_dagster.kinds.patching.steps.generation import Anchors
from eps_dagster.kinds.patching.steps.scoring import GridScores
from eps_dagster.kinds.patching.steps.vc_bank import ContextStates
from eps_dagster.kinds.patching.study import SQL_ASSETS, PatchingStudy, design_counts
from eps_dagster.reporting.figures import Figures
from eps_dagster.store.store import Store

_OWN_STEPS = (
    LadderBank,
    DonorIdentity,
    RungGate,
    ConjunctScores,
    LadderStats,
    LadderReads,
    Transfer,
)


class LadderStudy(Study):
    kind = "ladder"
    summary_asset = LadderJson.name
    tables: ClassVar = {
        **PatchingStudy.tables,
        **{step.name: step.tables for step in _OWN_STEPS},
        **{name: {name: model_schema(name)} for name in ("ladder_anchors", "ladder_cells")},
        **decay.TABLES,
    }

    def __init__(self, file: StudyFile, *, is_pilot: bool = False) -> None:
        settings = file.validate(LadderSettings)
        super().__init__(file, settings, is_pilot=is_pilot)
        self.design = ladder_design(settings, file, is_pilot=is_pilot)
        require_judgeable(self.design, file)

    def make_steps(self) -> Sequence[Step]:
        design, ladder, grid = self.design, self.design.ladder, LadderGrid(self.design)
        variables = {"coherence_above": ladder.measures.coherence_above}
        conjuncts, has_margin = ConjunctScores(design), ladder.margin.enabled
        figures = ladder_figures(design, has_conjuncts=bool(conjuncts.partitions()))
        figures += decay_figures(design) if ladder.decay.enabled else []
        return [
            LadderBank(design),
            ContextStates(design),
            DonorIdentity(design),
            Anchors(design),
            JudgePilot(design),
            LadderAnchorScores(design),
            SqlStep(
                "ladder_anchors", list(design.installs), design.partitions_behind_rung, variables
            ),
            RungGate(design),
            grid,
            *([Pools(design), Margins(grid)] if has_margin else []),  # the last to need the weights
            GridScores(design),
            *([conjuncts] if conjuncts.partitions() else []),
            ActivationFraction(design),
            *(
                SqlStep(name, design.paired, design.partitions_behind, variables)
                for name in (*SQL_ASSETS, "ladder_cells")
            ),
            LadderStats(design),
            LadderReads(design, conjuncts.partitions()),
            *([MarginStats(design, "ladder_cells", "f_target")] if has_margin else []),
            *(decay.steps(design, ladder.carriers) if ladder.decay.enabled else []),
            LadderJson(design),
            Figures(figures, footer_note(design)),
            *([Transfer(design)] if ladder.compare_with else []),
        ]

    def counts(self) -> Mapping[str, int]:
        design = self.design
        contexts, donors = (len(design.cells[owner].contexts) for owner in design.owners)
        shared = {k: v for k, v in design_counts(design, self.steps).items() if k != "cells"}
        own = {"contexts": contexts, "donor_contexts": donors}
        return {"rungs": len(design.installs), **shared, **own}

    def warnings(self) -> Sequence[str]:
        if self.is_pilot:
            return []
        ladder, found = self.design.ladder, []
        if len(ladder.carriers) < ladder.stats.min_carriers:
            needed = ladder.stats.min_carriers
            found.append(f"Nothing will be tested: a verdict needs {needed} carriers. Add some.")
        if len(ladder.rungs) < MIN_RUNGS:
            found.append(f"There will be no trend test: it needs {MIN_RUNGS} rungs.")
        if ladder.draws.anchors < 2:
            found.append("There will be no F_act: it needs two anchor draws.")
        is_unlabelled = ladder.judge.kind == "rules" and ladder.estimators == "calibrated"
        if ladder.decay.enabled and ladder.sampling.max_new_tokens < ladder.decay.min_tokens:
            found.append(
                f"There will be no decay: it needs answers of {ladder.decay.min_tokens} tokens. "
                "Raise sampling.max_new_tokens."
            )
        elif ladder.decay.enabled and is_unlabelled:
            found.append("The decay will have curves and no label: that needs a model judge.")
        return found

    def report(self, store: Store) -> Report:
        return ladder_report(store, self.name)
