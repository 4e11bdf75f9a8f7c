"""A cluster's worker runs this job. Its study is configuration and not code, because a worker
loads its code once and outlives any edit to a study file."""

import dagster as dg

from eps_dagster.assets.orchestration.observer import LoggingObserver
from eps_dagster.assets.orchestration.runs import as_failure
from eps_dagster.core import Workspace
from eps_dagster.errors import EpsError
from eps_dagster.execution.gpu_workers import run_task
from eps_dagster.execution.worker_pool import Task
from eps_dagster.resources.cancelling import interrupted_when_cancelled
from eps_dagster.resources.cluster import ERROR_TAG, JOB, OP, STATUS_TAG, require_shared_store
from eps_dagster.resources.model import ModelResource
from eps_dagster.resources.orphans import own_run

MAX_TAG_CHARACTERS = 650  # of up to four bytes, within what Postgres will index


class RangeConfig(dg.Config):
    study: str
    asset: str
    partitions: list[str]
    force: bool


@dg.op(name=OP)
def build(context: dg.OpExecutionContext, config: RangeConfig) -> None:
    workspace, run = Workspace.current(), context.run
    task = Task(config.study, config.asset, config.partitions, config.force)
    with as_failure(), interrupted_when_cancelled(context.instance, run.run_id):
        try:
            require_shared_store(workspace.store, run)  # first, or it would be taken for dead
            own_run(context.instance, workspace.store, run)
            listener = LoggingObserver(context.log)
            run_task(task, workspace, ModelResource().host(), listener, run.run_id)
        except Exception as error:
            unforeseen = EpsError(f"Run {run.run_id[:8]} failed on a worker: {error!r}")
            told = error if isinstance(error, EpsError) else unforeseen
            tags = {ERROR_TAG: str(told)[:MAX_TAG_CHARACTERS], STATUS_TAG: str(told.exit_status)}
            context.instance.add_run_tags(run.run_id, tags)
            raise


@dg.job(name=JOB, executor_def=dg.in_process_executor)
def build_range() -> None:
    """Build some partitions of one asset on a worker."""
    build()
