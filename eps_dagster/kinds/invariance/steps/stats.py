"""Build the `invariance_stats` and `invariance_comparison` assets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.summary import SummaryStep, stats_file
from eps_dagster.extend import ComparisonStep, Job, Output, Pins, Row, Services, grouped
from eps_dagster.kinds.invariance import rates
from eps_dagster.kinds.invariance.comparison import EFFECTS, compare
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.near_duplicates import Groups, near_duplicate_groups
from eps_dagster.kinds.invariance.prompts import Condition
from eps_dagster.kinds.invariance.settings import TRAIN
from eps_dagster.kinds.invariance.steps.freezing import frozen_policy
from eps_dagster.kinds.invariance.tables import SQL

_SHOWN = {"seed", "quotas", "search", "finalists", "draws", "stats"}


class InvarianceStats(SummaryStep, InvarianceStep):
    """Compute wording sensitivity by split, family and source, agreement by frame, and what
    survived of the reversals: as tables, and as `stats.json` with the settings behind them."""

    version = 2
    tables = SQL.schemas("invariance_stats")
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

    def build(self, job: Job, services: Services) -> Output:
        tables = self._by_scope(job)
        checks = job.rows("invariance_checks", "checks")
        tables["check_rates"] = list(self._check_rates(checks))
        tables["evidence"] = rates.evidence(
            tables["rates"][0],
            job.rows("invariance_finalists", "repeats"),
            checks,
            job.rows("invariance_ratings", "equivalence"),
        )
        stored = {n: pa.Table.from_pylist(tables[n], schema) for n, schema in self.tables.items()}
        idle = grouped(job.rows("invariance_candidates", "idle_sources"), "source", "reason")
        merged = {
            **job.settings,
            "policy_hash": frozen_policy(job).hash,
            "idle_sources": dict(k for k in idle if len(idle[k]) == len(self.design.held_out)),
            **{name: table.to_pylist() for name, table in stored.items()},
        }
        return Output({**stored, **stats_file(merged)})

    def _by_scope(self, job: Job) -> dict[str, list[Row]]:
        """The pooled rows come first."""
        confidence = self.options.stats.confidence
        baseline = job.rows("invariance_baseline", "baseline")
        groups = near_duplicate_groups(job.rows("invariance_stories", "stories"))
        pairs = job.rows("invariance_held_out", "pairs")
        pairs += [] if self.design.policy else job.rows("invariance_search", "pairs")
        scopes = {rates.POOLED: self.design.held_out} | {s: [s] for s in self.design.splits}
        tables: dict[str, list[Row]] = {"summary": [], "rates": [], "frames": []}
        for scope, splits in scopes.items():
            answers, tested = _within(baseline, splits), _within(pairs, splits)
            unchanged, named = rates.native_rows(answers), {"scope": scope}
            tables["frames"] += [named | r for r in rates.frame_rates(answers, groups, confidence)]
            if scope != TRAIN:
                found = rates.group_rates(unchanged, tested, groups, confidence)
                tables["rates"] += [named | row for row in found]
            if scope != rates.POOLED:
                tables["summary"].append(self._summary(scope, unchanged, tested, groups))
        return tables

    def _summary(
        self, split: str, originals: Sequence[Row], pairs: Sequence[Row], groups: Groups
    ) -> Row:
        top_share = rates.top_share(originals, "answer")
        return rates.story_rate(originals, pairs, groups, self.options.stats.confidence) | {
            "split": split,
            "is_held_out": split != TRAIN,
            "top_answer_share": top_share,
            "is_constant_answerer": top_share > self.options.gates.constant_answer.max_share,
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


class InvarianceComparison(InvarianceStep, ComparisonStep):
    """Compare this study with each one that `compare_with` names, on their held-out stories."""

    version = 2
    tables = SQL.schemas("invariance_comparison")
    peer_summary, peer_files = "invariance_stats", EFFECTS
    unfinished = "is no finished invariance study"

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.options.stats.model_dump()

    def compare(self, job: Job, peer: Job, services: Services) -> Output:
        found = compare(job, peer, self.options.stats)
        tables = {"comparison": found.contrasts, "models": found.models}
        return Output(tables, {"warnings": found.warnings})
