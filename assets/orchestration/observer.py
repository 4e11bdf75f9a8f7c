"""Observers report a run, to a terminal or to Dagster's log."""

import logging

from eps_dagster.core import Progress
from eps_dagster.execution.materialise import Commit


class Observer(Progress):
    def started(self, asset: str, partitions: int) -> None: ...

    def committed(self, commit: Commit) -> None: ...

    def waiting(self, batches: int) -> None:
        """Report that the run waits for the judge's provider."""


class LoggingObserver(Observer):
    def __init__(self, log: logging.Logger) -> None:
        super().__init__()
        self._log = log

    def started(self, asset: str, partitions: int) -> None:
        self._log.info(f"{asset}: {partitions} partitions")

    def update(self, done: int, total: int, unit: str) -> None:
        if done % max(total // 20, 1) == 0:
            self._log.info(f"{done:,} of {total:,} {unit}")

    def waiting(self, batches: int) -> None:
        self.show_once(f"Waiting for {batches} of the judge's batches.", logging.INFO)

    def show(self, message: str, level: int) -> None:
        self._log.log(level, message)
