"""The `judge_agreement` and `transfer` assets read another study's results too."""

from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster.core.job import InputFiles, Job
from eps_dagster.extend import Output, Pins, Row, Services
from eps_dagster.kinds.patching.comparison.agreement import agreement_by_rubric, verdict_changes
from eps_dagster.kinds.patching.comparison.results import EFFECTS, SCORES, SUMMARY, judges_of
from eps_dagster.kinds.patching.comparison.transfer import cap_hit_shift, compare_effects
from eps_dagster.kinds.patching.design import PatchingStep, footer_note
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.reporting.comparison import ComparisonStep, ReadsPeers
from eps_dagster.reporting.figures import figure_exports, figure_files

_WITHOUT_CAP_HITS = ("draw_reads", "f_cells_without_cap_hits")


class JudgeAgreement(PatchingStep, ReadsPeers):
    """Compare this study's judge with another that scored the same answers: their agreement by
    rubric, and the verdicts that change. The other study is the one whose rollouts this one took
    over whole, or one that `compare_with` names."""

    tables = SQL.schemas("judge_agreement")
    icons = ("scipy", "matplotlib")
    peer_summary, peer_files = SUMMARY, SCORES

    def peer_reads(self, job: Job) -> Sequence[InputFiles]:
        own = [manifest for manifest, _ in job.inputs]
        origins = (m.origin.study for m in own if m.asset in ("anchors", "grid"))
        reads = []
        for study in sorted({*origins, *self.options.compare_with} - {own[0].study}):
            if judges_of(job.store.all_current(study, "anchor_scores")) != judges_of(own):
                reads += self.read_peer(job, study)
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


class Transfer(PatchingStep, ComparisonStep):
    """Compare this study with each one that `compare_with` names: the rank correlation of their
    effects, the paired difference in each unit, and both verdicts."""

    tables = SQL.schemas("transfer")
    icons = ("scipy", "matplotlib")
    peer_summary, peer_files, unfinished = SUMMARY, EFFECTS, "has no results yet"
    version = 3

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        used = self.options.model_dump(include={"stats", "transfer", "estimators"})
        return {"note": footer_note(self.design), **used}

    def exports(self, partition: str) -> Mapping[str, str]:
        overall = figure_exports("figure", f"transfer_{partition}")
        return overall | figure_exports("by_unit", f"transfer_{partition}_by_unit")

    def compare(self, job: Job, peer: Job, services: Services) -> Output:
        other, note = job.partition, footer_note(self.design)
        sides = job, peer, self.options.transfer, self.options.stats
        found = compare_effects(*sides)
        if not found.units:
            return Output(empty_reason=f"{other} has no cell and slot in common with this study")
        if job.shards(*_WITHOUT_CAP_HITS):
            rho = compare_effects(*sides, _WITHOUT_CAP_HITS).summary["spearman"]
            found.summary.update(cap_hit_shift(found.summary, rho))
            if found.summary["escalates"]:
                found.summary["warnings"].append("Leaving out this study's cap hits moves rho.")
        for warning in found.summary["warnings"]:
            services.progress.warn(f"Compared with {other}: {warning}")

        from eps_dagster.kinds.patching.comparison import figures

        drawn = figure_files(lambda: figures.transfer_figure(found, other, note))
        drawn |= figure_files(lambda: figures.transfer_units_figure(found, other, note), "by_unit")
        return Output({"units": found.units, "summary": [found.summary], **drawn})
