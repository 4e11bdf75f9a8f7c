"""The `invariance_stats` asset."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.summary import STATS_FILE, stats_file
from eps_dagster.extend import Job, Output, Pins, Row, Services, grouped
from eps_dagster.kinds.invariance import rates
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.names import (
    BASELINE,
    CANDIDATES,
    CHECKS,
    FINALISTS,
    HELD_OUT,
    RATINGS,
    SEARCH,
    STATS,
    STORIES,
)
from eps_dagster.kinds.invariance.near_duplicates import Groups, near_duplicate_groups
from eps_dagster.kinds.invariance.prompts import Condition
from eps_dagster.kinds.invariance.settings import TRAIN
from eps_dagster.kinds.invariance.steps.baseline import is_constant
from eps_dagster.kinds.invariance.steps.freezing import frozen_policy
from eps_dagster.kinds.invariance.steps.reading import originals
from eps_dagster.kinds.invariance.tables import SQL

_SHOWN = {"seed", "quotas", "search", "finalists", "draws", "stats"}


class InvarianceStats(InvarianceStep):
    """Wording sensitivity by split, family and source, agreement by frame, and what survived of
    the reversals: as tables, and as `stats.json` with the settings behind them."""

    version = 2
    tables = SQL.schemas(STATS)
    icons = ("json", "parquet")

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
        checks = job.rows(CHECKS, "checks")
        tables["check_rates"] = list(self._check_rates(checks))
        tables["evidence"] = rates.evidence(
            tables["rates"][0],
            job.rows(FINALISTS, "repeats"),
            checks,
            job.rows(RATINGS, "equivalence"),
        )
        stored = {n: pa.Table.from_pylist(tables[n], schema) for n, schema in self.tables.items()}
        idle = grouped(job.rows(CANDIDATES, "idle_sources"), "source", "reason")
        merged = {
            **job.settings,
            "policy_hash": frozen_policy(job).hash,
            "idle_sources": dict(k for k in idle if len(idle[k]) == len(self.design.held_out)),
            **{name: table.to_pylist() for name, table in stored.items()},
        }
        return Output({**stored, **stats_file(merged)})

    def _by_scope(self, job: Job) -> dict[str, list[Row]]:
        """The pooled rows come first."""
        confidence, baseline = self.options.stats.confidence, job.rows(BASELINE, "baseline")
        groups = near_duplicate_groups(job.rows(STORIES, "stories"))
        pairs = job.rows(HELD_OUT, "pairs")
        pairs += [] if self.design.policy else job.rows(SEARCH, "pairs")
        scopes = {rates.POOLED: self.design.held_out} | {s: [s] for s in self.design.splits}
        tables: dict[str, list[Row]] = {"summary": [], "rates": [], "frames": []}
        for scope, splits in scopes.items():
            answers, tested = _within(baseline, splits), _within(pairs, splits)
            unchanged, named = originals(answers), {"scope": scope}
            tables["frames"] += [named | r for r in rates.frame_rates(answers, groups, confidence)]
            if scope != TRAIN:
                tables["rates"] += [
                    named | r for r in rates.group_rates(unchanged, tested, groups, confidence)
                ]
            if scope != rates.POOLED:
                tables["summary"].append(self._summary(scope, unchanged, tested, groups))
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
