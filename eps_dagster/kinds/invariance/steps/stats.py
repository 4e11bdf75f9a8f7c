"""The `invariance_stats` asset."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.step import WHOLE, Output, Read, SimpleStep
from eps_dagster.core.summary import STATS_FILE, stats_file
from eps_dagster.core.tables import grouped
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.invariance import rates
from eps_dagster.kinds.invariance.near_duplicates import Groups, near_duplicate_groups
from eps_dagster.kinds.invariance.policy import POLICY_FILE
from eps_dagster.kinds.invariance.prompts import Condition
from eps_dagster.kinds.invariance.settings import TRAIN
from eps_dagster.kinds.invariance.steps import base
from eps_dagster.kinds.invariance.steps.baseline import is_constant
from eps_dagster.kinds.invariance.steps.freezing import frozen_policy
from eps_dagster.store.shard import Row

_SHOWN = {"seed", "quotas", "search", "finalists", "draws", "stats"}


class Stats(base.InvarianceStep, SimpleStep):
    """Wording sensitivity by split, family and source, agreement by frame, and what survived of
    the reversals: as tables, and as `stats.json` with the settings behind them."""

    name = base.STATS
    version = 2
    tables = base.shown_as("summary", "rates", "frames", "evidence", "check_rates")
    icons = ("json", "parquet")
    is_partitioned = False

    def reads(self, partition: str) -> Sequence[Read]:
        design = self.design
        return [
            Read(base.STORIES, design.splits, ("stories",)),
            Read(base.CANDIDATES, design.held_out, ("idle_sources",)),
            Read(base.BASELINE, design.splits, ("baseline",)),
            *([] if design.policy else [Read(base.SEARCH, [WHOLE], ("pairs",))]),
            Read(base.POLICY, [WHOLE], (POLICY_FILE,)),
            Read(base.HELD_OUT, design.held_out, ("pairs",)),
            Read(base.FINALISTS, [WHOLE], ("repeats",)),
            Read(base.CHECKS, [WHOLE], ("checks",)),
            Read(base.RATINGS, [WHOLE], ("equivalence",)),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        options = self.options
        shown = options.model_dump(mode="json", include=_SHOWN)
        return {
            **pins.model(options.model).record(),
            "splits": self.design.splits,
            "relaxed_gates": [name for name, gate in options.gates if gate.is_relaxed],
            "max_answer_share": options.gates.constant_answer.max_share,
            "settings": shown | {"prompt": options.prompt.identity},
        }

    def exports(self, partition: str) -> Mapping[str, str]:
        return {STATS_FILE: STATS_FILE}

    def build(self, job: Job, services: Services) -> Output:
        tables = self._by_scope(job)
        checks = job.rows(base.CHECKS, "checks")
        tables["check_rates"] = list(self._check_rates(checks))
        tables["evidence"] = rates.evidence(
            tables["rates"][0],
            job.rows(base.FINALISTS, "repeats"),
            checks,
            job.rows(base.RATINGS, "equivalence"),
        )
        stored = {n: pa.Table.from_pylist(tables[n], schema) for n, schema in self.tables.items()}
        idle = grouped(job.rows(base.CANDIDATES, "idle_sources"), "source", "reason")
        merged = {
            **self.settings(job.partition, services.pins),
            "policy_hash": frozen_policy(job).hash,
            "idle_sources": dict(k for k in idle if len(idle[k]) == len(self.design.held_out)),
            **{name: table.to_pylist() for name, table in stored.items()},
        }
        return Output({**stored, **stats_file(merged)})

    def _by_scope(self, job: Job) -> dict[str, list[Row]]:
        """The pooled rows come first."""
        confidence, baseline = self.options.stats.confidence, job.rows(base.BASELINE, "baseline")
        groups = near_duplicate_groups(job.rows(base.STORIES, "stories"))
        pairs = job.rows(base.HELD_OUT, "pairs")
        pairs += [] if self.design.policy else job.rows(base.SEARCH, "pairs")
        scopes = {rates.POOLED: self.design.held_out} | {s: [s] for s in self.design.splits}
        tables: dict[str, list[Row]] = {"summary": [], "rates": [], "frames": []}
        for scope, splits in scopes.items():
            answers, tested = _within(baseline, splits), _within(pairs, splits)
            originals, named = base.originals(answers), {"scope": scope}
            tables["frames"] += [named | r for r in rates.frame_rates(answers, groups, confidence)]
            if scope != TRAIN:
                tables["rates"] += [
                    named | r for r in rates.group_rates(originals, tested, groups, confidence)
                ]
            if scope != rates.POOLED:
                tables["summary"].append(self._summary(scope, originals, tested, groups))
        return tables

    def _summary(
        self, split: str, originals: Sequence[Row], pairs: Sequence[Row], groups: Groups
    ) -> Row:
        max_share = self.options.gates.constant_answer.max_share
        return rates.story_rate(originals, pairs, groups, self.options.stats.confidence) | {
            "split": split,
            "is_held_out": split != TRAIN,
            "top_answer_share": rates.top_share(originals, "answer"),
            "is_constant_answerer": is_constant(originals, max_share),
        }

    def _check_rates(self, checks: Sequence[Row]) -> Iterator[Row]:
        for key, rows in grouped(checks, *Condition._fields).items():
            yield Condition(*key)._asdict() | {
                "name": ", ".join(self.options.prompt.differences(Condition(*key))),
                "n_finalists": len(rows),
                "n_agreeing": sum(row["original_margin"] > 0 for row in rows),
                "n_reversals": sum(row["is_reversal"] for row in rows),
            }


def _within(rows: Sequence[Row], splits: Collection[str]) -> list[Row]:
    return [row for row in rows if row["split"] in splits]
