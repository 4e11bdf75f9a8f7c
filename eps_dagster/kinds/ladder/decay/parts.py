"""What the decay analysis adds to a ladder."""

from collections.abc import Mapping

from eps_dagster.core.sql_step import SqlStep, model_schema
from eps_dagster.core.step import Step
from eps_dagster.kinds.ladder.decay.fragments import Fragments
from eps_dagster.kinds.ladder.decay.scoring import FragmentPilot, FragmentScores
from eps_dagster.kinds.ladder.decay.stats import SEGMENTS_ASSET, DecayStats
from eps_dagster.kinds.ladder.design import LadderDesign

TABLES = {
    **{step.name: step.tables for step in (Fragments, FragmentScores, DecayStats)},
    SEGMENTS_ASSET: {SEGMENTS_ASSET: model_schema(SEGMENTS_ASSET)},
}


def steps(design: LadderDesign, requests: Mapping[str, str]) -> list[Step]:
    """None of them generates, or needs the model's weights."""
    variables = {"model": design.settings.model.name}
    return [
        Fragments(design),
        FragmentPilot(design, requests),
        FragmentScores(design, requests),
        SqlStep(SEGMENTS_ASSET, list(design.installs), design.partitions_behind_rung, variables),
        DecayStats(design, has_fragments=True),
    ]
