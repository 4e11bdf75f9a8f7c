"""Locks show who is working in a store. They are the operating system's file locks, so a process
that dies, however it dies, leaves none behind."""

import fcntl
import logging
import os
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from eps_dagster.errors import EpsError
from eps_dagster.hashing import digest
from eps_dagster.store.store import Store

log = logging.getLogger(__name__)

SILENT_WAIT_S = 2.0
_LOCKED = (BlockingIOError, PermissionError)  # systems differ in how they say it
_heartbeats: list[BinaryIO] = []  # open for as long as the process lives


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    """Say what the block is waiting for, if it takes longer than a moment."""
    notice = threading.Timer(SILENT_WAIT_S, log.warning, ["Waiting for %s.", what])
    notice.start()
    try:
        yield
    finally:
        notice.cancel()


@contextmanager
def building(store: Store) -> Iterator[None]:
    """Any number of builds may hold this at once."""
    with _open(store.root, "store") as file:
        with waiting_for("`eps prune` or `eps verify` to finish with the store"):
            fcntl.flock(file, fcntl.LOCK_SH)
        yield


@contextmanager
def exclusive_store(store: Store) -> Iterator[None]:
    """Keep builds out, or raise `EpsError` if one is under way."""
    with _open(store.root, "store") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except _LOCKED:
            raise EpsError(
                f"A run is writing to {store.root}. Try again when it has ended."
            ) from None
        yield


@contextmanager
def partitions_locked(
    store: Store, study: str, asset: str, partitions: Iterable[str], on_wait: Callable[[], None]
) -> Iterator[None]:
    """Wait until no other process is building these partitions, and keep others from them."""
    with _open(store.root, f"studies/{study}/{asset}") as file:
        # Each is one byte of one file, since a study has more partitions than a process may open
        # files. Taking them in order rules out a deadlock.
        for offset in sorted(int(digest(key)[:15], 16) for key in partitions):
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
            except _LOCKED:
                on_wait()
                fcntl.lockf(file, fcntl.LOCK_EX, 1, offset)
        yield


@contextmanager
def exclusive_lock(store: Store, task: str) -> Iterator[None]:
    with _open(store.root, task) as file:
        with waiting_for(f"another process, which holds {file.name}"):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def heartbeat(store: Store) -> str:
    """Return a name by which any process on any machine can tell whether this one still lives."""
    return _heartbeat(store.root, os.getpid())


def is_alive(store: Store, name: str) -> bool:
    with _open(store.root, f"processes/{digest(name)[:32]}") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except _LOCKED:
            return True
        Path(file.name).unlink(missing_ok=True)
        return False


@cache
def _heartbeat(root: Path, process: int) -> str:
    name = uuid.uuid4().hex
    _heartbeats.append(_open(root, f"processes/{digest(name)[:32]}"))
    fcntl.flock(_heartbeats[-1], fcntl.LOCK_EX)
    return name


def _open(root: Path, name: str) -> BinaryIO:
    path = root / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+b")
