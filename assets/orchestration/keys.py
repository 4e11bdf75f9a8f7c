"""How Dagster names a study's assets."""

import dagster as dg

from eps_dagster.core.step import Step
from eps_dagster.core.study import Study
from eps_dagster.core.workspace import dagster_name


def asset_key(study: Study, asset: str) -> dg.AssetKey:
    return dg.AssetKey([dagster_name(study.name), asset])


def partition_key(step: Step, partition: str) -> str | None:
    return partition if step.is_partitioned else None
