"""Each version of a study's `stats.json` is a version of the study."""

import json
from collections.abc import Mapping

from eps_dagster.core.job import Job
from eps_dagster.core.services import Services
from eps_dagster.core.step import Output, Step
from eps_dagster.store import Row, Shard

STATS_FILE = "stats.json"


class SummaryStep(Step):
    """The file holds the step's settings, and then its results."""

    icons: tuple[str, ...] = ("json",)

    def results(self, job: Job) -> Row:
        """Return the rows of every input table, under the table's name."""
        reads = self.reads(job.partition)
        return {name: job.rows(read.asset, name) for read in reads for name in read.files}

    def exports(self, partition: str) -> Mapping[str, str]:
        return {STATS_FILE: STATS_FILE}

    def build(self, job: Job, services: Services) -> Output:
        return Output(stats_file({**job.settings, **self.results(job)}))


def stats_file(content: Row) -> dict[str, bytes]:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    return {STATS_FILE: f"{text}\n".encode()}


def read_stats(shard: Shard) -> Row:
    return json.loads(shard.path(STATS_FILE).read_bytes())
