"""Only a power cut can tell whether a file was synced. A killed process loses nothing."""

import os
import sqlite3
from contextlib import suppress

_connect = sqlite3.dbapi2.connect


def sync_nothing(patch=setattr):
    """Of SQLite, this covers Dagster's history, which SQLAlchemy opens through `dbapi2`."""
    patch(os, "fsync", os.fstat)
    patch(sqlite3.dbapi2, "connect", _unsynced)


def _unsynced(*arguments, **options):
    connection = _connect(*arguments, **options)
    with suppress(sqlite3.Error):  # the first query will meet the fault
        connection.execute("pragma synchronous = off")
    return connection
