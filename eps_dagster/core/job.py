"""A job is one partition to build, with its inputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from eps_dagster.errors import EpsError
from eps_dagster.store import Row, Shard, Store
from eps_dagster.store.manifest import Manifest, Parent

InputFiles = tuple[Manifest, tuple[str, ...]]  # a partition, and the files that are read from it


@dataclass(frozen=True, eq=False)
class Job:
    """Only declared files can be opened, so nothing that a step reads escapes its fingerprint."""

    store: Store
    partition: str
    inputs: Sequence[InputFiles]
    current: Manifest | None = None  # the version that this build will supersede
    peers: Mapping[str, "Job"] = field(default_factory=dict)  # what it reads of other studies
    settings: Mapping[str, Any] = field(default_factory=dict)  # the step's, as fingerprinted

    def with_peers(self, inputs: Iterable[InputFiles]) -> "Job":
        by_study: dict[str, list[InputFiles]] = {}
        for manifest, files in inputs:
            by_study.setdefault(manifest.study, []).append((manifest, files))
        peers = {name: Job(self.store, self.partition, read) for name, read in by_study.items()}
        return replace(self, peers=peers)

    def parents(self, study: str | None = None) -> list[Parent]:
        own = [
            Parent(study=study, asset=m.asset, partition=m.partition, manifest=m.id, files=files)
            for m, files in self.inputs
        ]
        return [*own, *(each for name, peer in self.peers.items() for each in peer.parents(name))]

    def contents(self, prefix: str = "") -> dict[str, str]:
        """Return the hash of what is read from each partition."""
        own = {f"{prefix}{m.asset}/{m.partition}": m.content(f) for m, f in self.inputs if f}
        for name, peer in self.peers.items():
            own |= peer.contents(f"{name}:")
        return own

    def shards(self, asset: str, name: str) -> dict[str, Shard]:
        """Return, by partition, the inputs from `asset` that hold the file `name`."""
        return {
            m.partition: Shard(self.store.root, {f: m.files[f] for f in files if f in m.files})
            for m, files in self.inputs
            if m.asset == asset and name in files and name in m.files
        }

    def table(self, asset: str, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A column that only some partitions have is null in those of an earlier release."""
        if not (shards := self.shards(asset, name)):
            raise EpsError(f"A step reads {asset}.{name}, which is not among its asset's inputs.")
        tables = (shard.table(name, columns) for shard in shards.values())
        return pa.concat_tables(tables, promote_options="default")

    def rows(self, asset: str, name: str, columns: Sequence[str] | None = None) -> list[Row]:
        return self.table(asset, name, columns).to_pylist()
