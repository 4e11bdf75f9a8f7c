"""The `draw_reads` asset holds the secondary analyses that must open a cell's answers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.dbt_like_sql.project import Source
from eps_dagster.extend import Job, Output, Pins, Read, Row, Services
from eps_dagster.inference.rollouts import is_unanswered, n_generated
from eps_dagster.judge.audits import AuditSettings, audit
from eps_dagster.kinds.patching.design import PatchingStep, sql_variables
from eps_dagster.kinds.patching.scripts import (
    SCRIPT_ASSETS,
    answer_scripts,
    cell_answers,
    script_reads,
)
from eps_dagster.kinds.patching.steps.f_act import F_ACT, activation_rows
from eps_dagster.kinds.patching.tables import SQL

_CARRIED = ("rollout_id", "stage", "cell", "slot", "arm", "pair_id", "context_id", "n_tokens")
_FLAGS = ("empty", "script", "repetition", "think_tag")
_MODELS = ("stg_pair_disruption", "pair_anchors", "f_cells")


class DrawReads(PatchingStep):
    """Record each answer's cap hits and mechanical audits and what each patch disrupted, and
    compute `f_cells` again without the answers that hit the cap."""

    version = 2
    reads_any_of = SCRIPT_ASSETS
    tables = SQL.schemas("draw_reads")
    icons = ("duckdb", "parquet")

    def further_reads(self, job: Job) -> Sequence[Read]:
        return script_reads(self.design, job, "grid")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            "sql": [SQL.digest(name) for name in _MODELS],
            "control": self.design.cells[partition].settings.control,
            **self.options.measures.model_dump(),
            **self.options.secondary.model_dump(include={"base_cap", "exclude_at", "audits"}),
        }

    def build(self, job: Job, services: Services) -> Output:
        cell, options = self.design.cells[job.partition], self.options.secondary
        limits, scripts_of = options.audits, answer_scripts(self.design, job)
        rows = [
            audited(each, options.base_cap, limits, scripts_of(each, limits))
            for each in cell_answers(self.design, job, [*_CARRIED, "cap_hit", "n_thought_tokens"])
        ]
        audits = pa.Table.from_pylist(rows, self.tables["audits"])
        given = {Source("draw_reads", "audits"): audits}
        files = {
            # Borrowed anchors are listed under the cell that owns them.
            "audits": audits.filter(pc.field("cell") == cell.name),
            "pair_disruption": self._sql("stg_pair_disruption", job, services, given),
        }
        if not cell.settings.control:
            hits = {row["rollout_id"] for row in rows if row[f"hit_{options.exclude_at}_cap"]}
            files["f_cells_without_cap_hits"] = self._f_cells_without(hits, job, services)
        return Output(files)

    def _f_cells_without(self, left_out: set[str], job: Job, services: Services) -> pa.Table:
        """Run the same SQL models as `f_cells` does, over fewer scores."""
        given = {
            Source(asset, "scores"): unscored(job.table(asset, "scores"), left_out)
            for asset in ("anchor_scores", "judge_scores")
        }
        if left_out:
            rows = activation_rows(job, self.design, left_out)
            given[Source("f_act", "f_act")] = pa.Table.from_pylist(rows, F_ACT)
        anchors = self._sql("pair_anchors", job, services, given)
        given[Source("pair_anchors", "pair_anchors")] = anchors
        columns = self.tables["f_cells_without_cap_hits"].names
        return self._sql("f_cells", job, services, given).select(columns)

    def _sql(
        self, name: str, job: Job, services: Services, given: Mapping[Source, pa.Table]
    ) -> pa.Table:
        return services.warehouse.run_model(SQL, name, job.table, sql_variables(self.design), given)


def audited(
    rollout: Row, base_cap: int, settings: AuditSettings, scripts: Collection[str] = ()
) -> Row:
    """An answer of exactly `base_cap` tokens would have had no room left for its stop token."""
    found = audit(rollout["text"], settings, scripts)
    row = {column: rollout[column] for column in _CARRIED} | {
        "hit_base_cap": rollout["cap_hit"] or n_generated(rollout) >= base_cap,
        "hit_raised_cap": rollout["cap_hit"],
    }
    if is_unanswered(rollout):
        return row | {"n_tokens": None}
    return row | {
        "non_latin_share": found.non_latin_share,
        "repeated_share": found.repeated_share,
        **{f"flag_{flag}": flag in found.flags for flag in _FLAGS},
        "is_flagged": bool(found.flags),
    }


def unscored(scores: pa.Table, rollout_ids: set[str]) -> pa.Table:
    """These answers keep their rows and lose their behaviour scores. An arm that loses every
    answer thus still counts as run, and the pair filter goes on demanding it."""
    is_listed = pc.is_in(scores["rollout_id"], pa.array(list(rollout_ids), pa.string()))
    is_lost = pc.and_(is_listed, pc.not_equal(scores["rubric_kind"], "coherence"))
    score = pc.if_else(is_lost, None, scores["score"])
    return scores.set_column(scores.schema.get_field_index("score"), "score", score)
