"""Around its work, every op owns its run, stops when cancelled, and may wait for a batch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from eps_dagster.assets.orchestration.observer import Observer
from eps_dagster.core import Study
from eps_dagster.errors import EpsError
from eps_dagster.inference.judges import Judges
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.cancelling import (
    INTERRUPTS,
    STUDY_TAG,
    interrupted_when_cancelled,
    is_cancelled,
)
from eps_dagster.resources.dagster_internals import kept_open
from eps_dagster.resources.orphans import own_run

Context = dg.OpExecutionContext | dg.AssetExecutionContext
_MAX_SIGNALS = 3  # for one cancellation: the launcher's, the job's watcher's and the asset's


@contextmanager
def as_failure() -> Iterator[None]:
    """Show an error that a user can act on as its message, and keep it as the cause."""
    try:
        yield
    except EpsError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


@contextmanager
def managed_run(context: Context, study: Study, *, spends: bool) -> Iterator[None]:
    instance, run, resources = context.instance, context.run, Resources.of(context)
    own_run(instance, resources.store.open(), run)
    if STUDY_TAG not in run.tags:
        instance.add_run_tags(run.run_id, {STUDY_TAG: study.name})
    try:
        with as_failure(), kept_open(instance), interrupted_when_cancelled(instance, run.run_id):
            yield
    except (*INTERRUPTS, GeneratorExit):
        for _ in range(_MAX_SIGNALS):
            with suppress(*INTERRUPTS), as_failure():
                _finish_cancelling(context, study, spends=spends)
                break
        raise


def _finish_cancelling(context: Context, study: Study, *, spends: bool) -> None:
    """Ctrl-C leaves the batches to run, since it is how one stops waiting for them."""
    instance, run_id, resources = context.instance, context.run.run_id, Resources.of(context)
    if not is_cancelled(instance, run_id):
        return
    if (run := instance.get_run_by_id(run_id)) and run.status == dg.DagsterRunStatus.STARTED:
        instance.report_run_canceling(run)  # or Dagster would call it a failure
    if spends and study.paid_judges:
        # With nothing awaited, the sensor does not hand the cancelled requests in again.
        resources.store.open().write_note(study.name, "awaited", [])
        resources.judges(study).cancel_batches(study.paid_judges[0])


def wait_for_a_batch(study: Study, judges: Judges, observer: Observer) -> None:
    while pending := judges.pending_batches():
        judge = study.paid_judges[0]
        observer.waiting(len(pending))
        time.sleep(judge.poll_interval_s)
        if judges.ended_batches(judge):
            return
