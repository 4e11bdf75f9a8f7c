"""Dagster's "unsynced" mark, arranged so that it is not raised on a partition that is up to date.

Dagster keeps one version for a partition, and marks every dependant when it changes. A step reads
only some files, or only the gates. So a version covers the files that all readers read, and an
edge along which a change may not matter is hidden. Dagster then misses some stale partitions, and
fingerprints alone decide what reruns.
"""

from collections.abc import Iterator

import dagster as dg

from assets.keys import asset_key
from eps_dagster.pipeline.step import Read, Step
from eps_dagster.pipeline.study import Study
from eps_dagster.store.manifest import Manifest

DATA_VERSION_TAG = "dagster/data_version"
_AFTER_EVERY_EVENT = 2**62


class Versions:
    """Make it before building: an input that changes meanwhile must count as newer."""

    def __init__(self, study: Study, step: Step, instance: dg.DagsterInstance) -> None:
        self._study, self._reads = (
            study,
            {each: list(_reads(each)) for each in study.steps.values()},
        )
        self._files = self._versioned_files(step.name)
        self._provenance = {"dagster/code_version": str(step.version)}
        for asset in {read.asset for read in self._reads[step]}:
            key = asset_key(study, asset)
            latest = next(iter(instance.fetch_materializations(key, limit=1).records), None)
            tags = (
                latest.asset_materialization.tags if latest and latest.asset_materialization else {}
            )
            seen = latest.storage_id if latest else 0
            # These tags are internal to Dagster, and a test holds them to their meaning.
            name = key.to_user_string()
            self._provenance |= {
                f"dagster/input_data_version/{name}": (tags or {}).get(DATA_VERSION_TAG, "NULL"),
                f"dagster/input_event_pointer/{name}": str(
                    seen if self._is_exact(step, asset) else _AFTER_EVERY_EVENT
                ),
            }

    def tags(self, manifest: Manifest) -> dict[str, str]:
        names = manifest.files if self._files is None else self._files
        return self._provenance | {DATA_VERSION_TAG: manifest.content(tuple(names))}

    def _versioned_files(self, asset: str) -> set[str] | None:
        """None is all of them."""
        reads = [read for each in self._reads.values() for read in each if read.asset == asset]
        if reads and not self._study.steps[asset].is_partitioned:
            return set()  # an edge from an unpartitioned asset cannot be hidden
        files = [set(read.files) for read in reads if read.files]
        return (set.intersection(*files) or None) if files else None

    def _is_exact(self, step: Step, asset: str) -> bool:
        """Whether a new version of the input always makes this step's partition stale."""
        return (
            self._versioned_files(asset) is not None
            and asset not in step.reads_any_of
            and all(read.files for read in self._reads[step] if read.asset == asset)
        )


def _reads(step: Step) -> Iterator[Read]:
    for partition in step.partitions():
        yield from step.reads(partition)
