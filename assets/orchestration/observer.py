"""Who hears about a run: a terminal, or Dagster's log."""

import logging

from eps_dagster.core.progress import Progress
from eps_dagster.execution.materialise import Commit


class Observer(Progress):
    def started(self, asset: str, partitions: int) -> None: ...

    def committed(self, commit: Commit) -> None: ...

    def waiting(self, batches: int) -> None:
        """For the judge's provider."""


class LoggingObserver(Observer):
    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._told: set[str] = set()

    def started(self, asset: str, partitions: int) -> None:
        self._log.info(f"{asset}: {partitions} partitions")

    def update(self, done: int, total: int, unit: str) -> None:
        if done % max(total // 20, 1) == 0:
            self._log.info(f"{done:,} of {total:,} {unit}")

    def waiting(self, batches: int) -> None:
        self._once(f"Waiting for {batches} of the judge's batches.", logging.INFO)

    def warn(self, message: str) -> None:
        self._once(message, logging.WARNING)

    def _once(self, message: str, level: int) -> None:
        if message not in self._told:
            self._told.add(message)
            self._log.log(level, message)
