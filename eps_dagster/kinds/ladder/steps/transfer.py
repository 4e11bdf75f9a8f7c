"""Build the `ladder_transfer` asset."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.core.summary import STATS_FILE, read_stats
from eps_dagster.extend import WHOLE, Job, Output, Pins, Row, RulesSettings, Services
from eps_dagster.kinds.ladder.decay.stats import SEGMENTS_ASSET, decay_of
from eps_dagster.kinds.ladder.design import LadderStep
from eps_dagster.kinds.ladder.tables import SQL
from eps_dagster.kinds.ladder.transfer import EFFECTS, SUMMARY, compare_ladders
from eps_dagster.kinds.patching.design import footer_note
from eps_dagster.reporting.comparison import ComparisonStep
from eps_dagster.reporting.figures import figure_exports, figure_files


class LadderTransfer(LadderStep, ComparisonStep):
    """This ladder is compared with each one that `compare_with` names: both verdicts, the paired
    difference in F, and both decays on the rungs that they share."""

    version = 2
    tables = SQL.schemas("ladder_transfer")
    peer_summary, peer_files = SUMMARY, {**EFFECTS, SEGMENTS_ASSET: (SEGMENTS_ASSET,)}
    unfinished = "is no finished ladder"
    icons = ("scipy", "matplotlib")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        used = self.ladder.model_dump(include={"stats", "decay", "measures", "estimators"})
        return {"note": footer_note(self.design), "primary": self.ladder.primary_rungs, **used}

    def exports(self, partition: str) -> Mapping[str, str]:
        overall = figure_exports("figure", f"transfer_{partition}")
        return overall | figure_exports("carriers", f"transfer_{partition}_carriers")

    def compare(self, job: Job, peer: Job, services: Services) -> Output:
        other, note = job.partition, footer_note(self.design)
        found = compare_ladders(job, peer, self.ladder.stats)
        if not found.units:
            return Output(empty_reason=f"{other} tested none of this ladder's directions")
        for warning in found.warnings:
            services.progress.warn(f"Compared with {other}: {warning}")

        from eps_dagster.kinds.ladder.figures.transfer import transfer, transfer_carriers

        return Output(
            {
                "units": found.units,
                "decay": self._decays(job),
                **figure_files(lambda: transfer(found, other, note)),
                **figure_files(lambda: transfer_carriers(found, other, note), "carriers"),
            },
            {"summary": found.summary},
        )

    def _decays(self, job: Job) -> list[Row]:
        sides = {"this study": job, **job.peers}
        if not all(each.shards(SEGMENTS_ASSET, SEGMENTS_ASSET) for each in sides.values()):
            return []
        segments: list[Row] = []
        by_rules = set()
        for name, side in sides.items():
            rows = side.rows(SEGMENTS_ASSET, SEGMENTS_ASSET)
            own = [row | {"model": f"{name}: {row['model']}"} for row in rows]
            summary = side.shards(SUMMARY, STATS_FILE)[WHOLE]
            if RulesSettings().name in read_stats(summary)["judges"]:
                by_rules |= {row["model"] for row in own}
            segments += own
        return list(decay_of(segments, self.design, by_rules).on_shared_rungs())
