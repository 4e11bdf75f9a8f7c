"""The steps that compare a study with others derive from these."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from eps_dagster.core import Output, Services, Step
from eps_dagster.core.job import InputFiles, Job
from eps_dagster.core.kind import Files


class ReadsPeers(Step):
    peer_summary: str  # another study is read only once it has this asset
    peer_files: Files

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        return [(study, self.peer_summary) for study in self.options.compare_with]

    def read_peer(self, job: Job, study: str) -> list[InputFiles]:
        if not job.store.all_current(study, self.peer_summary):
            return []
        found = (m for asset in self.peer_files for m in job.store.all_current(study, asset))
        return [(manifest, self.peer_files[manifest.asset]) for manifest in found]


class ComparisonStep(ReadsPeers):
    """It has a partition for each study in `compare_with`, whose name its rows gain."""

    unfinished: str  # completes "compare_with names X, which ..."

    @abstractmethod
    def compare(self, job: Job, peer: Job, services: Services) -> Output: ...

    def peer_reads(self, job: Job) -> Sequence[InputFiles]:
        return self.read_peer(job, job.partition)

    def build(self, job: Job, services: Services) -> Output:
        if (other := job.partition) not in job.peers:
            services.progress.warn(f"compare_with names {other}, which {self.unfinished}.")
            return Output(empty_reason=f"{other} {self.unfinished}")
        output = self.compare(job, job.peers[other], services)
        named = {
            name: [{"other_study": other} | row for row in rows]
            for name, rows in output.files.items()
            if isinstance(rows, list)
        }
        return replace(output, files={**output.files, **named})
