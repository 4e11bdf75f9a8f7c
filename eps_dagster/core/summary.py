"""A study's `stats.json`, each of whose versions is a version of the study."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping

from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, SimpleStep
from eps_dagster.execution.services import Services
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.shard import Row
from eps_dagster.store.store import Store

STATS_FILE = "stats.json"


class SummaryStep(SimpleStep):
    """The file holds the step's settings, and then its results."""

    icons: tuple[str, ...] = ("json",)
    is_partitioned = False

    @abstractmethod
    def results(self, job: Job) -> Row: ...

    def exports(self, partition: str) -> Mapping[str, str]:
        return {STATS_FILE: STATS_FILE}

    def build(self, job: Job, services: Services) -> Output:
        return Output(
            stats_file({**self.settings(job.partition, services.pins), **self.results(job)})
        )


def stats_file(content: Row) -> dict[str, bytes]:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    return {STATS_FILE: f"{text}\n".encode()}


def finished_results(
    store: Store, study: str, assets: Iterable[str], summary: str
) -> list[Manifest]:
    """Nothing, until the study has been run to its end."""
    if not store.all_current(study, summary):
        return []
    return [manifest for asset in assets for manifest in store.all_current(study, asset)]
