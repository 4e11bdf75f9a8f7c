"""Cancel the runs that Dagster did not launch: those of `eps run`, of a study's job and of a
cluster's workers. It can only mark them, so each watches for the mark and interrupts itself."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

STUDY_TAG, SENT_BY_TAG, BACKFILL_TAG = "eps/study", "eps/sent_by", "dagster/backfill"
INTERRUPTS = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)
POLL_S = 1
REPEAT_S = 10  # Dagster can lose a signal that comes between two steps of nested runs
_MARKS = {dg.DagsterEventType.RUN_CANCELING, dg.DagsterEventType.RUN_CANCELED}
_CANCELLED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


def with_senders(instance: dg.DagsterInstance, run_id: str | None) -> Iterator[dg.DagsterRun]:
    """Give a run, then the run that launched it, and so on."""
    while run := instance.get_run_by_id(run_id) if run_id else None:
        yield run
        run_id = run.tags.get(SENT_BY_TAG)


def is_cancelled(instance: dg.DagsterInstance, run_id: str) -> bool:
    runs = with_senders(instance, run_id)
    return any(run.status in _CANCELLED or _is_backfill_cancelled(instance, run) for run in runs)


def _is_backfill_cancelled(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """The daemon would tell the run in half a minute, and of a forced cancel never. A run that is
    executed again only inherits the tag."""
    if BACKFILL_TAG not in run.tags or run.parent_run_id:
        return False
    backfill = instance.get_backfill(run.tags[BACKFILL_TAG])
    return backfill is not None and backfill.status.name in ("CANCELING", "CANCELED")


def raise_if_cancelled(instance: dg.DagsterInstance, run_id: str) -> None:
    """A run that ends before it sees its mark reads as a success, so its events are asked."""
    if instance.all_logs(run_id, of_type=_MARKS) or is_cancelled(instance, run_id):
        raise dg.DagsterExecutionInterruptedError


@contextmanager
def interrupted_when_cancelled(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Inside an op, Dagster turns the signal into its own error, which ends the run."""
    ended = threading.Event()

    def watch(thread_id: int) -> None:
        while not ended.wait(POLL_S):
            with suppress(Exception):  # the run meets a fault of its database by itself
                if is_cancelled(instance, run_id) and not ended.is_set():
                    signal.pthread_kill(thread_id, signal.SIGINT)
                    ended.wait(REPEAT_S)

    if is_cancelled(instance, run_id):
        raise dg.DagsterExecutionInterruptedError
    if threading.current_thread() is threading.main_thread():  # no other can take a signal
        threading.Thread(target=watch, args=[threading.get_ident()], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
