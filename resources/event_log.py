"""Dagster's SQLite event log, with its connections kept open.

As it ships, it connects, compiles its SQL, syncs and checkpoints several times for each event,
which is over half of all orchestration.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

INDEX = "index"  # the database that all runs share. Each run also has its own.


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    storage: Any = instance.event_log_storage
    if type(storage) is not SqliteEventLogStorage:
        yield
        return
    engines: dict[str, sqlalchemy.Engine] = {}
    connect_once = storage._connect

    @contextmanager
    def connect(shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in engines:
            with connect_once(shard):  # which makes its tables
                pass
        with storage._db_lock:
            if shard not in engines:
                for earlier in engines.keys() - {INDEX, shard}:
                    engines.pop(earlier).dispose()
                engines[shard] = _engine(storage.conn_string_for_shard(shard))
            with engines[shard].begin() as connection:
                yield connection

    storage._connect = connect  # type: ignore[method-assign]
    try:
        yield
    finally:
        del storage._connect
        for engine in engines.values():
            engine.dispose()


def _engine(address: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(address, connect_args={"timeout": 60})
    # A power cut may then lose the last events, which the next run reports again from the store.
    sqlalchemy.event.listen(engine, "connect", lambda link, _: link.execute("pragma synchronous=1"))
    return engine
