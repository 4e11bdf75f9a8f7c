"""Show `eps run` as a bar for the asset being built, and a line for each finished one."""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from typing import Self

from rich import progress as bars

from eps_dagster.assets.orchestration.observer import Observer
from eps_dagster.cli.terminal import console, visible
from eps_dagster.execution.materialise import Commit

LOG_INTERVAL_S = 30  # between lines of progress, where there is no terminal for a bar


class Display(Observer):
    def __init__(self, assets: Iterable[str]) -> None:
        super().__init__()
        self.launched, self._width = 0, max(map(len, assets))
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[unit]}"),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            console=console(stderr=True),
            transient=True,
            disable=not console(stderr=True).is_terminal,
        )
        self._task: bars.TaskID | None = None
        self._asset, self._committed, self._partitions = "", 0, 0
        self._tally: Counter[str] = Counter()
        self._started = self._logged = time.monotonic()
        self._counts_partitions = True

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finish()
        self._bars.stop()

    def started(self, asset: str, partitions: int) -> None:
        self._finish()
        self.launched += 1
        self._asset, self._counts_partitions = asset.ljust(self._width), True
        self._committed, self._partitions = 0, partitions
        self._started = self._logged = time.monotonic()
        self._task = self._bars.add_task(self._asset, total=partitions, unit="partitions")

    def update(self, done: int, total: int, unit: str) -> None:
        self._counts_partitions = False
        self._advance(done, total, unit)

    def _advance(self, done: int, total: int, unit: str) -> None:
        assert self._task is not None
        self._bars.update(self._task, completed=done, total=total, unit=unit)
        if self._bars.disable and time.monotonic() - self._logged > LOG_INTERVAL_S:
            self._logged = time.monotonic()
            self._print(f"{self._asset} {done:,} of {total:,} {unit}")

    def committed(self, commit: Commit) -> None:
        self._tally[commit.how] += 1
        if commit.how == "computed":
            for detail in ("generated", "reused"):
                self._tally[f"rollouts {detail}"] += commit.manifest.details.get(detail, 0)
        self._committed += 1
        if self._counts_partitions:
            self._advance(self._committed, self._partitions, "partitions")

    def waiting(self, batches: int) -> None:
        self._finish()
        advice = "It is safe to stop and run again."
        self.show_once(f"Waiting for {batches} of the judge's batches. {advice}", logging.INFO)

    def show(self, message: str, level: int) -> None:
        self._print(f"Warning: {message}" if level == logging.WARNING else message)

    def _finish(self) -> None:
        if self._task is not None:
            self._bars.remove_task(self._task)
            if tally := sorted((+self._tally).items(), key=lambda each: " " in each[0]):
                counts = ", ".join(f"{count:,} {what}" for what, count in tally)
                self._print(f"{self._asset} {counts} ({time.monotonic() - self._started:.1f} s)")
            self._task, self._tally = None, Counter()

    def _print(self, line: str) -> None:
        self._bars.console.print(visible(line), soft_wrap=True)
