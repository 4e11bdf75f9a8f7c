"""Spread an asset's partitions over workers, which are a machine's GPUs or a cluster.

A worker commits to the store itself. So all that travels is a task and how it ended, and what a
worker committed is kept whatever becomes of it or of whoever sent the task.
"""

import time
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from eps_dagster.core import Progress, Step
from eps_dagster.errors import EpsError
from eps_dagster.store import Manifest, Store

POLL_S = 0.25
MAX_TRIES = 3  # at one partition. A build that kills every worker must not go round for ever.
# A range ends in a batch that is nearly empty, so ranges are few: about three to a worker. Each
# takes this share of what is left for one worker, and they shrink so that all end together.
RANGE_SHARE, SMALLEST_SHARE = 0.8, 0.2


@dataclass(frozen=True)
class Task:
    study: str
    asset: str
    partitions: list[str]
    force: bool


class WorkerLost(Exception):
    """A worker died or was stopped before its task had ended."""


class Future(Protocol):
    """This is like `concurrent.futures.Future`, but `cancel` also stops a task that has begun."""

    def done(self) -> bool: ...

    def exception(self) -> BaseException | None:
        """Return a finished task's own error, or `WorkerLost`, or None if it succeeded."""

    def cancel(self) -> None: ...


class WorkerPool(Protocol):
    def size(self) -> int:
        """Return how many tasks can be worked on at once, for now."""

    def submit(self, task: Task) -> Future: ...


def next_range(left: Sequence[str], weights: Mapping[str, int], workers: int) -> list[str]:
    """Return the first few of `left`. `weights` covers all that there was to do."""
    shares = (
        RANGE_SHARE * sum(map(weights.__getitem__, left)),
        SMALLEST_SHARE * sum(weights.values()),
    )
    room = max(shares) / workers
    for count, key in enumerate(left if workers > 1 else ()):
        if count and room < weights[key] / 2:
            return list(left[:count])
        room -= weights[key]
    return list(left)


def distribute(
    pool: WorkerPool, whole: Task, step: Step, store: Store, progress: Progress
) -> Generator[Manifest, None, None]:
    """Yield each manifest as it is committed. What a lost worker left goes to another."""
    before = {key: store.current(whole.study, whole.asset, key) for key in whole.partitions}
    weights = {key: max(step.workload(key).size, 1) for key in whole.partitions}
    left, tries = list(whole.partitions), Counter[str]()
    running: dict[Future, list[str]] = {}  # with the partitions that each has yet to commit
    try:
        while left or running:
            while left and len(running) < (workers := pool.size()):
                keys = next_range(left, weights, workers)
                del left[: len(keys)]
                running[pool.submit(Task(whole.study, whole.asset, keys[:], whole.force))] = keys
            if not running:
                progress.warn("No worker is up, so this waits for one. Start it with: eps worker")
            time.sleep(POLL_S)
            for future, keys in list(running.items()):
                is_done = future.done()  # first, so that no last commit is missed
                for key in keys[:]:
                    manifest = store.current(whole.study, whole.asset, key)
                    if manifest and manifest != before[key]:
                        keys.remove(key)
                        yield manifest
                if not is_done:
                    continue
                del running[future]
                if isinstance(failure := future.exception(), WorkerLost):
                    tries.update(keys)
                    _require_tries_left(whole.asset, tries, failure)
                    progress.warn(f"{failure} What it had not committed goes to another.")
                    left[:0] = keys
                elif failure:
                    raise failure
    finally:
        for future in running:
            future.cancel()


def _require_tries_left(asset: str, tries: Counter[str], loss: WorkerLost) -> None:
    if keys := [key for key, count in tries.items() if count >= MAX_TRIES]:
        raise EpsError(
            f"{MAX_TRIES} workers died on {asset}/{keys[0]}, perhaps for want of memory. {loss}"
        )
