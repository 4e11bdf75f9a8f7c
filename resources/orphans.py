"""Fail runs whose process has died, which Dagster would show as started, and wait on, for ever."""

import time

import dagster as dg

from eps_dagster.store import Store
from eps_dagster.store.locks import heartbeat, is_alive

OWNER_TAG, ORPHANED_TAG = "eps/process", "eps/orphaned"
UNOWNED_FOR_S = 300  # a launched run names its process within seconds, unless that never came up
_STATUS = dg.DagsterRunStatus
_UNFINISHED = [_STATUS.NOT_STARTED, _STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]


def owner_tag(store: Store) -> dict[str, str]:
    return {OWNER_TAG: heartbeat(store)}


def own_run(instance: dg.DagsterInstance, store: Store, run: dg.DagsterRun) -> None:
    if run.tags.get(OWNER_TAG) != heartbeat(store):
        instance.add_run_tags(run.run_id, owner_tag(store))


def fail_orphans(instance: dg.DagsterInstance, store: Store) -> int:
    records = instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED))
    return sum(fail_if_orphaned(instance, store, record) for record in records)


def fail_if_orphaned(instance: dg.DagsterInstance, store: Store, record: dg.RunRecord) -> bool:
    owner = record.dagster_run.tags.get(OWNER_TAG)
    is_recent = time.time() - record.update_timestamp.timestamp() < UNOWNED_FOR_S
    # A run that is executed again inherits its tags, and with them a process that has ended.
    is_inherited = record.dagster_run.parent_run_id is not None
    if (owner and is_alive(store, owner)) or (is_recent and (not owner or is_inherited)):
        return False
    run = instance.get_run_by_id(record.dagster_run.run_id)  # it may have ended just before
    if run is None or run.is_finished:
        return False
    instance.add_run_tags(run.run_id, {ORPHANED_TAG: "true"})
    instance.report_run_failed(run, "This run's process has died. What it committed is kept.")
    return True
