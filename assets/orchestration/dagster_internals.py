"""What the assets need of Dagster and its public API does not give. Tests cover each use."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from sqlalchemy.exc import IntegrityError

DATA_VERSION_TAG = "dagster/data_version"
EVENTS_PER_QUERY = 500
Partition = str | None  # None for an unpartitioned asset


def provenance_tags(
    instance: dg.DagsterInstance, code_version: str, inputs: Iterable[dg.AssetKey]
) -> dict[str, str]:
    """Dagster adds these to an output, and needs them on a streamed event for "Unsynced"."""
    tags = {"dagster/code_version": code_version}
    for key in inputs:
        latest = next(iter(instance.fetch_materializations(key, limit=1).records), None)
        version = _tags(latest).get(DATA_VERSION_TAG, "NULL")
        name, seen = key.to_user_string(), latest.storage_id if latest else 0
        tags[f"dagster/input_data_version/{name}"] = version
        tags[f"dagster/input_event_pointer/{name}"] = str(seen)
    return tags


def latest_tags(
    instance: dg.DagsterInstance, key: dg.AssetKey, *, is_partitioned: bool
) -> dict[Partition, Mapping[str, str]]:
    """Give the tags of the latest materialisation of each partition that has one."""
    if not is_partitioned:
        latest = instance.fetch_materializations(key, limit=1).records
        return {None: _tags(latest[0])} if latest else {}
    event = dg.DagsterEventType.ASSET_MATERIALIZATION
    ids, tags = list(instance.get_latest_storage_id_by_partition(key, event).values()), {}
    for start in range(0, len(ids), EVENTS_PER_QUERY):
        page = dg.AssetRecordsFilter(key, storage_ids=ids[start : start + EVENTS_PER_QUERY])
        for record in instance.fetch_materializations(page, EVENTS_PER_QUERY).records:
            tags[record.partition_key] = _tags(record)
    return tags


def check_target(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition: Partition
) -> Target | None:
    """Without the materialisation that it judged, the UI shows a check as missing."""
    this = dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None)
    for record in instance.fetch_materializations(this, limit=1).records:
        return Target(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
    return None


def shown_checks(
    instance: dg.DagsterInstance, key: dg.AssetCheckKey
) -> dict[Partition, bool | None]:
    """Whether the UI shows each partition as passed. None is one that a run is about to judge."""
    shown: dict[Partition, bool | None] = {}
    infos = instance.event_log_storage.get_asset_check_partition_info([key])
    planned = (each for each in infos if each.latest_execution_status.value == "PLANNED")
    run_ids = list({each.latest_planned_run_id for each in planned})
    runs = instance.get_runs(dg.RunsFilter(run_ids=run_ids)) if run_ids else []
    unfinished = {run.run_id for run in runs if not run.is_finished}
    for each in infos:
        if (status := each.latest_execution_status.value) != "PLANNED":
            if each.is_current:
                shown[each.partition_key] = status == "SUCCEEDED"
        elif each.latest_planned_run_id in unfinished:
            shown[each.partition_key] = None
    return shown


def report_runless_check(instance: dg.DagsterInstance, evaluation: dg.AssetCheckEvaluation) -> None:
    """Dagster's table has room for one runless evaluation of a partition, so the last one goes."""
    row = {
        "asset_key": evaluation.asset_key.to_string(),
        "check_name": evaluation.check_name,
        "partition": evaluation.partition,
        "run_id": "",
    }
    storage: Any = instance.event_log_storage
    with storage.index_connection() as connection:
        connection.execute(AssetCheckExecutionsTable.delete().filter_by(**row))
    with suppress(IntegrityError):  # a run and the sensor may report it at the same moment
        instance.report_runless_asset_event(evaluation)


def _tags(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}
