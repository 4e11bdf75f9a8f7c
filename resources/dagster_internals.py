"""Every use of Dagster's private API is here, so an upgrade has one module to check."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import dagster as dg
import sqlalchemy
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)
from dagster._core.launcher import LaunchRunContext
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from sqlalchemy.exc import DatabaseError, IntegrityError

from eps_dagster.store import write_atomically

CONNECTION_LIFE_S = 60
DATA_VERSION_TAG = "dagster/data_version"
EVENTS_PER_QUERY = 500
INDEX = "index"  # the database that all runs share. Each run also has its own.
NO_COMPUTE_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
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
    """Without the materialisation that it checked, the UI shows a check as missing."""
    this = dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None)
    if not (records := instance.fetch_materializations(this, limit=1).records):
        return None
    latest = records[0]
    return Target(storage_id=latest.storage_id, run_id=latest.run_id, timestamp=latest.timestamp)


def shown_checks(
    instance: dg.DagsterInstance, key: dg.AssetCheckKey
) -> dict[Partition, bool | None]:
    """Return whether the UI shows each partition as passed, or None if a run will check it."""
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


def create_run(
    instance: dg.DagsterInstance, module: str, job: str, config: dict, tags: Mapping[str, str]
) -> LaunchRunContext:
    """Create a run that a launcher can start elsewhere, with no code location to load it from."""
    code = ModuleCodePointer(module, job, None)
    run = instance.create_run_for_job(
        cast(dg.JobDefinition, code.load_target()),
        run_config=config,
        status=dg.DagsterRunStatus.STARTING,
        tags=tags,
        job_code_origin=JobPythonOrigin(job, RepositoryPythonOrigin("python", code)),
    )
    return LaunchRunContext(run, None)


def instance_of(launcher: dg.DefaultRunLauncher) -> dg.DagsterInstance:
    return launcher._instance


def decorate_event_writes(instance: dg.DagsterInstance, decorator: Callable[[Any], Any]) -> None:
    instance.handle_new_event = decorator(instance.handle_new_event)  # type: ignore[method-assign]


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    """Keep the history's connections open. As Dagster ships, it connects several times for each
    event, and SQLite then looks for its tables, syncs and checkpoints, while Postgres starts a
    process and checks the password. That is most of orchestration."""
    storages: list[Any] = [instance.event_log_storage, instance.run_storage]
    with ExitStack() as stack:
        for storage in storages:
            if type(storage) is SqliteEventLogStorage and "_connect" not in vars(storage):
                stack.enter_context(_sqlite_kept_open(storage))
            elif type(storage).__module__.startswith("dagster_postgres."):
                stack.enter_context(_postgres_kept_open(storage))
        yield


@contextmanager
def _sqlite_kept_open(storage: Any) -> Iterator[None]:
    engines: dict[str, sqlalchemy.Engine] = {}
    connect_once = storage._connect

    @contextmanager
    def connect(shard: str) -> Iterator[sqlalchemy.Connection]:
        path = Path(storage.path_for_shard(shard))
        if shard not in engines and not (shard != INDEX and _begin_run_log(path)):
            with connect_once(shard):  # which makes its tables
                pass
        with storage._db_lock:
            storage._initialized_dbs.add(shard)
            if shard not in engines:
                for earlier in engines.keys() - {INDEX, shard}:
                    engines.pop(earlier).dispose()
                engines[shard] = _engine(storage.conn_string_for_shard(shard))
            with engines[shard].begin() as connection:
                yield connection
        if shard != INDEX:
            # The UI follows a run by watching this file, and the events go to one beside it.
            with suppress(OSError):
                os.utime(path)

    storage._connect = connect
    storage.has_table = cache(storage.has_table)
    try:
        yield
    finally:
        del storage._connect, storage.has_table
        for engine in engines.values():
            engine.dispose()


def _begin_run_log(path: Path) -> bool:
    """Give a new run a copy of an empty log, since making its tables outlasts a small step. Say
    whether that worked. A link never replaces a log that another process has just begun."""
    if path.exists():
        return False
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write_atomically(scratch, _empty_run_log())
        path.hardlink_to(scratch)
    except (OSError, DatabaseError):
        return False
    finally:
        scratch.unlink(missing_ok=True)
    return True


@cache
def _empty_run_log() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.db")
        address = sqlalchemy.URL.create("sqlite", database=str(path))
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
        SqliteEventLogStorage._initdb(cast(Any, None), engine)  # it uses nothing of a storage
        return path.read_bytes()


@contextmanager
def _postgres_kept_open(storage: Any) -> Iterator[None]:
    """A connection is tried before each use and is soon replaced, since the server may restart and
    a firewall may drop it during a long step."""
    plain = storage._engine
    if storage._token_provider or not isinstance(plain.pool, sqlalchemy.NullPool):
        yield
        return
    storage._engine = kept = sqlalchemy.create_engine(
        plain.url,
        isolation_level="AUTOCOMMIT",
        pool_size=1,
        max_overflow=-1,
        pool_pre_ping=True,
        pool_recycle=CONNECTION_LIFE_S,
    )
    try:
        yield
    finally:
        storage._engine = plain
        kept.dispose()


def _engine(address: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(address, connect_args={"timeout": 60})
    # A power cut may then lose the last events, which the next run reports again from the store.
    sqlalchemy.event.listen(engine, "connect", lambda link, _: link.execute("pragma synchronous=1"))
    return engine


def _tags(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}
