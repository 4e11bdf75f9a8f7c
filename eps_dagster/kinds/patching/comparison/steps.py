"""The `judge_agreement` and `transfer` assets, which read another study's results too."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Input, Job
from eps_dagster.core.step import WHOLE, Output, Read, SimpleStep
from eps_dagster.core.summary import finished_results
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.patching.comparison.agreement import (
    AGREEMENT,
    VERDICT_CHANGES,
    agreement_by_rubric,
    verdict_changes,
)
from eps_dagster.kinds.patching.comparison.results import EFFECTS, SCORES, SUMMARY, Files, judges_of
from eps_dagster.kinds.patching.comparison.transfer import (
    TRANSFER,
    TRANSFER_UNITS,
    cap_hit_shift,
    compare_effects,
)
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.secondary.tables import DRAW_READS
from eps_dagster.kinds.patching.steps.base import DesignStep
from eps_dagster.kinds.patching.steps.figures import footer_note
from eps_dagster.kinds.patching.steps.stats import families
from eps_dagster.reporting.figures import figure_exports, figure_files
from eps_dagster.store.shard import Row

_WITHOUT_CAP_HITS = (DRAW_READS, "f_cells_without_cap_hits")


class _Comparison(DesignStep, SimpleStep):
    icons = ("scipy", "matplotlib")
    files: Files

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        return [(study, SUMMARY) for study in self.options.compare_with]

    def reads(self, partition: str) -> Sequence[Read]:
        blocks = list(self.design.blocks)
        keys = {"grid": blocks, "judge_scores": blocks, "stats": families(self.design)}
        keys[SUMMARY] = [WHOLE]
        cells = list(self.design.cells)
        return [Read(asset, keys.get(asset, cells), names) for asset, names in self.files.items()]

    def _read_peer(self, job: Job, study: str) -> list[Input]:
        found = finished_results(job.store, study, self.files, SUMMARY)
        return [(manifest, self.files[manifest.asset]) for manifest in found]


class JudgeAgreement(_Comparison):
    """Where another study has judged these same answers with another judge: their agreement by
    rubric, and the verdicts that change. It is the study whose rollouts this one took over whole,
    or one that `compare_with` names."""

    name = "judge_agreement"
    tables: Mapping[str, pa.Schema] = {"agreement": AGREEMENT, "changes": VERDICT_CHANGES}
    is_partitioned = False
    files = SCORES

    def peer_reads(self, job: Job) -> Sequence[Input]:
        own = [manifest for manifest, _ in job.inputs]
        origins = (m.origin.study for m in own if m.asset in ("anchors", "grid"))
        reads = []
        for study in sorted({*origins, *self.options.compare_with} - {own[0].study}):
            if judges_of(job.store.all_current(study, "anchor_scores")) != judges_of(own):
                reads += self._read_peer(job, study)
        return reads

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        above = self.options.measures.coherence_above
        return {"coherence_above": above, "note": footer_note(self.design)}

    def exports(self, partition: str) -> Mapping[str, str]:
        return figure_exports("figure", self.name)

    def build(self, job: Job, services: Services) -> Output:
        rows: list[Row] = []
        changes: list[Row] = []
        for study, peer in job.peers.items():
            if found := agreement_by_rubric(job, peer, self.options.measures.coherence_above):
                rows += [{"other_study": study} | row for row in found]
                changes += [{"other_study": study} | row for row in verdict_changes(job, peer)]
        if not rows:
            return Output(empty_reason="no other study has judged these answers differently")

        from eps_dagster.kinds.patching.comparison.figures import agreement_figure

        note = footer_note(self.design)
        drawn = figure_files(lambda: agreement_figure(rows, changes, note))
        return Output({"agreement": rows, "changes": changes, **drawn})


class EffectTransfer(_Comparison):
    """This study against each one that `compare_with` names: the rank correlation of their effects,
    the paired difference in each unit, and both verdicts."""

    name = "transfer"
    tables: Mapping[str, pa.Schema] = {"units": TRANSFER_UNITS, "summary": TRANSFER}
    files = EFFECTS
    version = 3

    def __init__(self, design: Design, *, has_recount: bool) -> None:
        super().__init__(design)
        self._has_recount = has_recount

    def reads(self, partition: str) -> Sequence[Read]:
        asset, table = _WITHOUT_CAP_HITS
        recount = [Read(asset, list(self.design.cells), (table,))] if self._has_recount else []
        return [*super().reads(partition), *recount]

    def partitions(self) -> Sequence[str]:
        return self.options.compare_with

    def peer_reads(self, job: Job) -> Sequence[Input]:
        return self._read_peer(job, job.partition)

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        used = self.options.model_dump(include={"stats", "transfer", "estimators"})
        return {"note": footer_note(self.design), **used}

    def exports(self, partition: str) -> Mapping[str, str]:
        overall = figure_exports("figure", f"transfer_{partition}")
        return overall | figure_exports("by_unit", f"transfer_{partition}_by_unit")

    def build(self, job: Job, services: Services) -> Output:
        other, note = job.partition, footer_note(self.design)
        if other not in job.peers:
            services.progress.warn(f"compare_with names {other}, which has no results yet.")
            return Output(empty_reason=f"{other} has no results yet")
        sides = job, job.peers[other], self.options.transfer, self.options.stats
        found = compare_effects(*sides)
        if not found.units:
            return Output(empty_reason=f"{other} has no cell and slot in common with this study")
        if self._has_recount:
            rho = compare_effects(*sides, _WITHOUT_CAP_HITS).summary["spearman"]
            found.summary.update(cap_hit_shift(found.summary, rho))
            if found.summary["escalates"]:
                found.summary["warnings"].append("Leaving out this study's cap hits moves rho.")
        for warning in found.summary["warnings"]:
            services.progress.warn(f"Compared with {other}: {warning}")

        from eps_dagster.kinds.patching.comparison.figures import (
            transfer_figure,
            transfer_units_figure,
        )

        return Output(
            {
                "units": [{"other_study": other} | row for row in found.units],
                "summary": [{"other_study": other} | found.summary],
                **figure_files(lambda: transfer_figure(found, other, note)),
                **figure_files(lambda: transfer_units_figure(found, other, note), "by_unit"),
            }
        )
