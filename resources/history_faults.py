"""Give one line for a fault in the database that holds Dagster's history.

Dagster reports a failed write by writing more events, each of which fails with its own traceback.
"""

import errno
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from sqlalchemy import exc

from eps_dagster.errors import EpsError
from eps_dagster.resources.cancelling import INTERRUPTS
from eps_dagster.resources.dagster_internals import decorate_event_writes

KEPT = "What was committed is kept, and the next run goes on from there."
_FAULTS = (exc.DatabaseError, exc.OperationalError, exc.InterfaceError, exc.InternalError)
_LOGGERS = ("root", "sqlalchemy.pool.impl.NullPool", "sqlalchemy.pool.impl.QueuePool")
# SQLite calls a failure to grow its side files an I/O error, and frees them as it closes.
_NEARLY_FULL_BYTES = 16_000_000


class _WriteFailed(BaseException):
    """This is not an `Exception`, which Dagster would print and then try to record."""


@contextmanager
def explained(home: Path, postgres_variable: str | None) -> Iterator[None]:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_is_worth_logging)
    try:
        yield
    except (EpsError, KeyboardInterrupt):
        raise
    except BaseException as error:
        if fault := _fault_behind(error):
            raise _explanation(fault, home, postgres_variable) from error
        raise
    finally:
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(_is_worth_logging)


def stop_at_a_failed_write(instance: dg.DagsterInstance) -> None:
    faults: list[exc.DBAPIError] = []

    @contextmanager
    def stopping() -> Iterator[None]:
        if faults:  # Postgres is tried for a while, which need not be done for each event
            raise _WriteFailed from faults[0]
        try:
            yield
        except Exception as error:
            if not (fault := _fault_behind(error)):
                raise
            faults.append(fault)
            raise _WriteFailed from fault

    decorate_event_writes(instance, stopping())


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A pool logs the traceback of a Ctrl-C that comes as it closes a connection, and raises it."""
    is_interrupt = bool(record.exc_info and isinstance(record.exc_info[1], INTERRUPTS))
    return not is_interrupt and not str(record.msg).startswith("Retrying failed database")


def _fault_behind(error: BaseException | None) -> exc.DBAPIError | None:
    """Other subclasses of `DatabaseError` are faults in a query, and keep their tracebacks."""
    seen = set()
    while error and id(error) not in seen:
        if isinstance(error, exc.DBAPIError) and type(error) in _FAULTS:
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _explanation(fault: exc.DBAPIError, home: Path, postgres_variable: str | None) -> Exception:
    cause = str(fault.orig).strip().partition("\n")[0]
    if postgres_variable:
        return EpsError(f"Postgres failed at ${postgres_variable}: {cause}. {KEPT}")
    kind = getattr(fault.orig, "sqlite_errorname", "").removeprefix("SQLITE_")
    if kind.startswith(("CORRUPT", "NOTADB")):
        return EpsError(
            f"Dagster's history is damaged ({cause}). It holds no results: delete "
            f"{home / 'history'} and {home / 'schedules'}, and run again."
        )
    if kind == "FULL" or shutil.disk_usage(home).free < _NEARLY_FULL_BYTES:
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(home))
    return EpsError(f"Dagster's history in {home} cannot be used: {cause}. {KEPT}")
