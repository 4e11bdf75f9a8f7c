"""The `ladder_transfer` asset."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Input, Job
from eps_dagster.core.sql_step import stored_schema
from eps_dagster.core.step import WHOLE, Output, Read, SimpleStep
from eps_dagster.core.summary import STATS_FILE, finished_results
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.judge.settings import RulesSettings
from eps_dagster.kinds.ladder.decay.stats import SEGMENTS_ASSET, decay_of
from eps_dagster.kinds.ladder.steps.base import LadderStep
from eps_dagster.kinds.ladder.transfer import EFFECTS, SUMMARY, compare_ladders
from eps_dagster.kinds.patching.steps.figures import footer_note
from eps_dagster.reporting.figures import figure_exports, figure_files
from eps_dagster.store.shard import Row

_FILES = EFFECTS | {SEGMENTS_ASSET: (SEGMENTS_ASSET,)}


class Transfer(LadderStep, SimpleStep):
    """This ladder against each one that `compare_with` names: both verdicts, the paired difference
    in F, and both decays on the rungs that they share."""

    name = "ladder_transfer"
    version = 2
    tables: Mapping[str, pa.Schema] = {
        "units": stored_schema("ladder_transfer"),
        "decay": stored_schema("decay_transfer"),
    }
    icons = ("scipy", "matplotlib")

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        return [(study, SUMMARY) for study in self.options.compare_with]

    def partitions(self) -> Sequence[str]:
        return self.options.compare_with

    def reads(self, partition: str) -> Sequence[Read]:
        design, files = self.design, _FILES if self.ladder.decay.enabled else EFFECTS
        keys = {
            "bank": design.owners,
            "ladder_cells": design.paired,
            SEGMENTS_ASSET: design.installs,
        }
        return [
            Read(asset, list(keys.get(asset, [WHOLE])), names) for asset, names in files.items()
        ]

    def peer_reads(self, job: Job) -> Sequence[Input]:
        found = finished_results(job.store, job.partition, _FILES, SUMMARY)
        return [(manifest, _FILES[manifest.asset]) for manifest in found]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        used = self.ladder.model_dump(include={"stats", "decay", "measures", "estimators"})
        return {"note": footer_note(self.design), "primary": self.ladder.primary_rungs, **used}

    def exports(self, partition: str) -> Mapping[str, str]:
        overall = figure_exports("figure", f"transfer_{partition}")
        return overall | figure_exports("carriers", f"transfer_{partition}_carriers")

    def build(self, job: Job, services: Services) -> Output:
        other, note = job.partition, footer_note(self.design)
        if other not in job.peers:
            services.progress.warn(f"compare_with names {other}, which is no finished ladder.")
            return Output(empty_reason=f"{other} is no finished ladder")
        found = compare_ladders(job, job.peers[other], self.ladder.stats)
        if not found.units:
            return Output(empty_reason=f"{other} tested none of this ladder's directions")
        for warning in found.warnings:
            services.progress.warn(f"Compared with {other}: {warning}")

        from eps_dagster.kinds.ladder.figures.transfer import transfer, transfer_carriers

        return Output(
            {
                "units": [{"other_study": other} | row for row in found.units],
                "decay": [{"other_study": other} | row for row in self._decays(job)],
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
            summary = side.shards(SUMMARY, STATS_FILE)[WHOLE].path(STATS_FILE)
            if RulesSettings().name in json.loads(summary.read_bytes())["judges"]:
                by_rules |= {row["model"] for row in own}
            segments += own
        return list(decay_of(segments, self.design, by_rules).on_shared_rungs())
