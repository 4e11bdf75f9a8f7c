"""Track which version of a partition Dagster has been told of.

Dagster marks a partition "Unsynced" when a parent has a new data version, even in files that the
partition never reads. Reporting it again, unchanged, clears the mark. So each materialisation is
tagged with its manifest and its parents' data versions, and is due again when those differ.
"""

from functools import cache

import dagster as dg

from eps_dagster.assets.orchestration.edges import Edges
from eps_dagster.assets.orchestration.keys import asset_key, partition_key
from eps_dagster.core import Step, Study
from eps_dagster.hashing import digest
from eps_dagster.resources.dagster_internals import latest_tags
from eps_dagster.store import Manifest, Store

REPORTED_TAG = "eps/reported"


def data_version(manifest: Manifest) -> str:
    return manifest.content(tuple(manifest.files))


class Versions:
    """These are of one asset, over its parents as the store holds them when first asked."""

    def __init__(self, study: Study, step: Step, edges: Edges, store: Store) -> None:
        self._study, self._step, self._store = study, step, store
        self._upstream = edges.upstream(step.name)
        self._version_of, self._versions_of = cache(self._version), cache(self._versions)

    def tag(self, manifest: Manifest) -> str:
        parents = self._upstream.items()
        inputs = [self._versions_of(name, keys[manifest.partition]) for name, keys in parents]
        return digest(manifest.id, inputs)[:32]

    def reported(self, instance: dg.DagsterInstance) -> set[str]:
        """Return the partitions that Dagster knows as they are. A run can die before its event."""
        key, step = asset_key(self._study, self._step.name), self._step
        known = latest_tags(instance, key, is_partitioned=step.is_partitioned)
        return {
            manifest.partition
            for manifest in self._store.all_current(self._study.name, step.name)
            if known.get(partition_key(step, manifest.partition), {}).get(REPORTED_TAG)
            == self.tag(manifest)
        }

    def _versions(self, asset: str, partitions: tuple[str, ...]) -> str:
        return digest([self._version_of(asset, partition) for partition in partitions])

    def _version(self, asset: str, partition: str) -> str | None:
        manifest = self._store.current(self._study.name, asset, partition)
        return data_version(manifest) if manifest else None
