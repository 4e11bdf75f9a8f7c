"""Name a study's assets and partitions for Dagster."""

import dagster as dg

from eps_dagster.core import Step, Study, dagster_name


def asset_key(study: Study, asset: str) -> dg.AssetKey:
    return dg.AssetKey([dagster_name(study.name), asset])


def partition_key(step: Step, partition: str) -> str | None:
    return partition if step.is_partitioned else None
