"""Reach the workers of a cluster through Dagster's Celery run launcher."""

import os
import socket
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import dagster as dg

from eps_dagster.errors import EpsError, Halted, InputError, require_extra
from eps_dagster.execution.worker_pool import Future, Task, WorkerLost
from eps_dagster.resources.cancelling import SENT_BY_TAG, STUDY_TAG
from eps_dagster.resources.dagster_internals import create_run
from eps_dagster.resources.instance import POSTGRES
from eps_dagster.resources.orphans import ORPHANED_TAG, fail_if_orphaned
from eps_dagster.store import Store
from eps_dagster.store.locks import heartbeat, is_alive

REDIS = "EPS_REDIS_URL"
USE_CLUSTER = "EPS_UI_CLUSTER"  # how `eps ui --cluster` tells the definitions
QUEUE = "dagster"
JOB, OP = "build_range", "build_range_op"
ERROR_TAG, STATUS_TAG = "eps/error", "eps/exit_status"
SENDER_PROCESS_TAG = "eps/sender_process"
COUNT_EVERY_S = 10  # asking who is there takes a second
_ERRORS = {kind.exit_status: kind for kind in (EpsError, InputError, Halted)}
_JOB_MODULE = "eps_dagster.assets.orchestration.ranges"


def celery_launcher() -> Any:
    require_extra("cluster", ["dagster_celery", "dagster_postgres", "redis"], "A cluster")
    if name := next((name for name in (REDIS, POSTGRES) if not os.environ.get(name)), None):
        raise InputError(f"A cluster needs ${name}. docs/cluster.md says how to set one up.")
    from dagster_celery.launcher import CeleryRunLauncher

    # Without this, one worker takes two ranges while another has none.
    settings = {"worker_disable_prefetch": True}
    launcher = CeleryRunLauncher(QUEUE, os.environ[REDIS], os.environ[REDIS], [], settings)
    with _reaching_redis(), launcher.celery.connection() as connection:
        connection.ensure_connection(max_retries=1)
    return launcher


def require_shared_store(store: Store, run: dg.DagsterRun) -> None:
    """Check, before a worker spends, that it sees the sender's lock, as only the same store can."""
    if not is_alive(store, run.tags.get(SENDER_PROCESS_TAG, "")):
        raise EpsError(
            f"The worker on {socket.gethostname()} does not see the sending run's lock in "
            f"{store.root}. Unless that run has ended, this is a copy of the store, or its file "
            "system does not share locks. Give every machine the same folder: see docs/cluster.md."
        )


class Cluster:
    """In this worker pool each task is a run of its own, which names the run that sent it."""

    def __init__(self, store: Store, instance: dg.DagsterInstance, sender: str) -> None:
        self.store, self.instance, self._sender = store, instance, sender
        self.launcher = celery_launcher()
        self.launcher.register_instance(instance)
        self.workers, self._counted = 0, 0.0

    def size(self) -> int:
        if not self.workers or time.monotonic() - self._counted > COUNT_EVERY_S:
            with _reaching_redis():
                self.workers = len(self.launcher.celery.control.ping())
            self._counted = time.monotonic()
        return self.workers

    def submit(self, task: Task) -> Future:
        tags = {STUDY_TAG: task.study, "eps/asset": task.asset, SENT_BY_TAG: self._sender}
        tags[SENDER_PROCESS_TAG] = heartbeat(self.store)
        config = {"ops": {OP: {"config": asdict(task)}}}
        launch = create_run(self.instance, _JOB_MODULE, JOB, config, tags)
        # The launcher declares its task anew for each run, and Celery warns of that.
        with _reaching_redis(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Task name 'execute_job'")
            self.launcher.launch_run(launch)
        return _Run(self, launch.dagster_run.run_id)


@dataclass(frozen=True)
class _Run:
    cluster: Cluster
    run_id: str

    def done(self) -> bool:
        record = self._record()
        if not record.dagster_run.is_finished:
            fail_if_orphaned(self.cluster.instance, self.cluster.store, record)
        return record.dagster_run.is_finished

    def exception(self) -> Exception | None:
        run = self._record().dagster_run
        if ERROR_TAG in run.tags:
            return _ERRORS[int(run.tags[STATUS_TAG])](run.tags[ERROR_TAG])
        if run.is_success:
            return None
        self.cluster.workers = 0  # so that they are counted again
        how = "died" if ORPHANED_TAG in run.tags else "was stopped"
        return WorkerLost(f"The worker of run {self.run_id[:8]} {how}.")

    def cancel(self) -> None:
        run = self.cluster.instance.get_run_by_id(self.run_id)
        if run and not run.is_finished:
            self.cluster.launcher.terminate(self.run_id)
            reason = "The run that sent this one has stopped."
            self.cluster.instance.report_run_canceled(run, reason)

    def _record(self) -> dg.RunRecord:
        record = self.cluster.instance.get_run_record_by_id(self.run_id)
        assert record
        return record


@contextmanager
def _reaching_redis() -> Iterator[None]:
    from kombu.exceptions import OperationalError
    from redis import RedisError

    try:
        yield
    except (OperationalError, RedisError, KeyError, ValueError) as error:
        raise EpsError(f"Redis cannot be reached at ${REDIS}: {error}") from error
