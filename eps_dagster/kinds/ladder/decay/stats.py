"""Build the `decay_stats` asset."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from eps_dagster.extend import Job, Output, Pins, Row, Services
from eps_dagster.kinds.ladder.decay.analysis import Decay
from eps_dagster.kinds.ladder.design import LadderDesign, LadderStep
from eps_dagster.kinds.ladder.tables import SQL

SEGMENTS_ASSET = "decay_segments"


class DecayStats(LadderStep):
    """This asset shows how a persona's score falls from the first quartile to the last, patched
    against prompted, on all answers and on the coherent ones."""

    version = 2
    tables = SQL.schemas("decay_stats")
    icons = ("scipy", "parquet")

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
        # Without the fragments, it is not known how many answers were too short.
        lengths = job.rows("fragments", "lengths") if "fragments" in self.earlier else []
        by_rules = models if self.ladder.judge.kind == "rules" else []
        return Output(decay_of(segments, self.design, by_rules).tables(models, lengths))


def decay_of(segments: Sequence[Row], design: LadderDesign, by_rules: Collection[str]) -> Decay:
    ladder, above = design.ladder, design.ladder.measures.coherence_above
    return Decay(segments, ladder.primary_rungs, ladder.decay, above, ladder.estimators, by_rules)
