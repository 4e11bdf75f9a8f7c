"""One partition to build, with its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from eps_dagster.store.manifest import Manifest, Parent
from eps_dagster.store.shard import Row, Shard
from eps_dagster.store.store import Store


@dataclass(frozen=True, eq=False)
class Job:
    """Only declared files can be opened, so nothing that a step reads escapes its fingerprint."""

    store: Store
    partition: str
    inputs: tuple[tuple[Parent, Shard], ...]
    current: Manifest | None = None  # the version that this build will supersede

    def shards(self, asset: str, name: str) -> dict[str, Shard]:
        """By partition, the inputs from `asset` that hold the file `name`."""
        return {
            parent.partition: shard
            for parent, shard in self.inputs
            if parent.asset == asset and name in shard.files
        }

    def table(self, asset: str, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        shards = self.shards(asset, name).values()
        return pa.concat_tables(shard.table(name, columns) for shard in shards)

    def rows(self, asset: str, name: str, columns: Sequence[str] | None = None) -> list[Row]:
        return self.table(asset, name, columns).to_pylist()
