"""Open the Dagster instance that the command line and the UI share, kept inside the store."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg

from eps_dagster.errors import EpsError, InputError, require_extra
from eps_dagster.hashing import digest
from eps_dagster.resources.dagster_internals import NO_COMPUTE_LOGS, kept_open
from eps_dagster.resources.history_faults import explained, stop_at_a_failed_write
from eps_dagster.store import Store, write_atomically
from eps_dagster.store.locks import exclusive_lock

POSTGRES = "EPS_POSTGRES_URL"
# Dagster puts its folder's path, unquoted, in a database's URL and in a pattern of files to watch.
_MISREAD = re.compile(r"[?\[]|%[0-9a-fA-F]{2}")
_SETTINGS = b"""\
# Written once by eps-dagster. Edits are kept.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools:
    granularity: run
    default_limit: 1  # one run at a time holds the model
"""
_IN_POSTGRES = f"""\
storage:
  postgres:
    postgres_url: {{env: {POSTGRES}}}
""".encode()
# Capturing a step's output would take the terminal away from the progress bars.
_NO_CAPTURE = {"compute_logs": NO_COMPUTE_LOGS}


def dagster_home(store: Store) -> Path:
    """With `$EPS_POSTGRES_URL`, the history is kept there, and the folder holds only settings."""
    home, settings = store.root / "dagster", _SETTINGS
    if url := os.environ.get(POSTGRES):
        home, settings = store.root / "dagster-postgres", _SETTINGS + _IN_POSTGRES
        _require_postgres(url)
        # SQLAlchemy's default driver is not the one that Dagster installs.
        os.environ[POSTGRES] = "postgresql+psycopg2://" + url.partition("://")[2]
    given = _link_to(home) if _MISREAD.search(str(home)) else home
    if not (home / "dagster.yaml").exists():
        write_atomically(home / "dagster.yaml", settings)
    return given


def _link_to(home: Path) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute()
    link = cache / "eps-dagster" / f"dagster-{digest(str(home))[:16]}"
    obstacle = "its path would be misread too"
    if not _MISREAD.search(str(link)):
        try:
            link.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                link.symlink_to(home.absolute())
            if link.readlink() == home.absolute():
                return link
            obstacle = "it leads elsewhere"
        except OSError as error:
            obstacle = str(error.strerror)
    raise InputError(
        f"Dagster misreads `?`, `%` and `[` in a path such as {home}, and the link {link} cannot "
        f"stand in for it: {obstacle}. Rename the folder, or set XDG_CACHE_HOME to a plain one."
    )


def _require_postgres(url: str) -> None:
    """Dagster would try for a minute, and then give a traceback."""
    require_extra("cluster", ["dagster_postgres"], f"${POSTGRES}")
    if not url.startswith(("postgres://", "postgresql://", "postgresql+psycopg2://")):
        raise InputError(f"${POSTGRES} must be like postgresql://USER:PASSWORD@HOST:5432/DATABASE.")
    import psycopg2

    try:
        psycopg2.connect("postgresql://" + url.partition("://")[2], connect_timeout=10).close()
    except psycopg2.ProgrammingError:  # its message quotes the address, with the password
        raise InputError(f"${POSTGRES} is not an address that Postgres can read.") from None
    except psycopg2.Error as error:
        cause = str(error).strip().splitlines()[0]
        raise EpsError(f"Postgres cannot be reached at ${POSTGRES}: {cause}") from error


@contextmanager
def open_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(store)
    with explained(home.resolve(), POSTGRES if os.environ.get(POSTGRES) else None):
        with exclusive_lock(store, "instance"):  # two that make its tables at once would collide
            instance = _load(home)
        stop_at_a_failed_write(instance)
        with instance, kept_open(instance):
            yield instance


def _load(home: Path) -> dg.DagsterInstance:
    new = [home / name for name in ("history", "schedules") if not (home / name).exists()]
    try:
        return dg.DagsterInstance.local_temp(str(home), overrides=_NO_CAPTURE)
    except BaseException:
        for folder in new:  # Dagster would take half-made tables for those of an old release
            shutil.rmtree(folder, ignore_errors=True)
        raise
