"""The `decay_stats` asset."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, Read, SimpleStep
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.ladder.decay.analysis import Decay
from eps_dagster.kinds.ladder.decay.fragments import Fragments
from eps_dagster.kinds.ladder.design import LadderDesign
from eps_dagster.kinds.ladder.steps.base import LadderStep
from eps_dagster.kinds.ladder.tables import declared
from eps_dagster.store.shard import Row

SEGMENTS_ASSET = "decay_segments"


class DecayStats(LadderStep, SimpleStep):
    """How a persona's score falls from the first quartile to the last, patched against prompted,
    on all answers and on the coherent ones."""

    name = "decay_stats"
    version = 2
    tables: Mapping[str, pa.Schema] = declared(
        "decay", "units carriers means curves sensitivity retention"
    )
    icons = ("scipy", "parquet")
    is_partitioned = False

    def __init__(self, design: LadderDesign, *, has_fragments: bool) -> None:
        """Without the fragments, it is not known how many answers were too short."""
        super().__init__(design)
        self._has_fragments = has_fragments

    def reads(self, partition: str) -> Sequence[Read]:
        rungs = list(self.design.installs)
        lengths = [Read(Fragments.name, rungs, ("lengths",))] if self._has_fragments else []
        return [Read(SEGMENTS_ASSET, rungs, (SEGMENTS_ASSET,)), *lengths]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.ladder.decay.model_dump(exclude={"enabled"}) | {
            "primary": self.ladder.primary_rungs,
            "coherence_above": self.options.measures.coherence_above,
            "label": self.options.model.name,
            "estimators": self.options.estimators,
            "is_by_rules": self.ladder.judge.kind == "rules",
        }

    def build(self, job: Job, services: Services) -> Output:
        segments = job.rows(SEGMENTS_ASSET, SEGMENTS_ASSET)
        models = sorted({row["model"] for row in segments}) or [self.options.model.name]
        lengths = job.rows(Fragments.name, "lengths") if self._has_fragments else []
        by_rules = models if self.ladder.judge.kind == "rules" else []
        return Output(decay_of(segments, self.design, by_rules).tables(models, lengths))


def decay_of(segments: Sequence[Row], design: LadderDesign, by_rules: Collection[str]) -> Decay:
    ladder, above = design.ladder, design.ladder.measures.coherence_above
    return Decay(segments, ladder.primary_rungs, ladder.decay, above, ladder.estimators, by_rules)
