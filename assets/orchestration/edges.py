"""Tell Dagster a study's dependencies in such a way that a backfill reaches every partition.

Dagster finds a backfill's targets breadth first. It stops at an unpartitioned asset, and takes a
child's partitions from its nearest parents only. So an edge maps a partition to all that it
descends from by any path, and where that search would still miss one, an edge is added.
"""

from collections.abc import Mapping
from functools import cache, reduce
from operator import or_

import dagster as dg

from eps_dagster.assets.orchestration.keys import asset_key
from eps_dagster.core import Step, Study, dagster_name

Upstream = dict[str, dict[str, tuple[str, ...]]]  # by parent, then by the child's partition


class Edges:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._keys = {name: tuple(step.partitions()) for name, step in study.steps.items()}
        # A set of partitions is a bit mask, in which each asset has a run of bits.
        self._bits: dict[str, dict[str, int]] = {}
        self._ancestors: dict[str, dict[str, int]] = {}
        self._targeted_from: dict[str, dict[str, int]] = {}  # as Dagster's search finds them
        self._distances: dict[str, dict[str, int]] = {}  # from each partitioned ancestor
        self._upstream: dict[str, Upstream] = {}
        self._partitions_in, self._targeting = cache(self._partitions_of), cache(self._union)
        for step in study.steps.values():
            self._add(step)

    def upstream(self, asset: str) -> Upstream:
        return self._upstream[asset]

    def dependencies(self, step: Step) -> list[dg.AssetDep]:
        own = [
            dg.AssetDep(asset_key(self._study, name), partition_mapping=self._mapping(step, name))
            for name in self._upstream[step.name]
        ]
        peers = (dg.AssetDep([dagster_name(peer), name]) for peer, name in step.peer_assets)
        return [*own, *peers]

    def backfill_policy(self, step: Step) -> dg.BackfillPolicy | None:
        """Give any range one run, and so one model load. Dagster would put a parent and a child
        of equal partitions and policy in one run, and skip the child, since a range is streamed
        and has no output. So each further asset of such partitions has a limit of its own."""
        if not step.is_partitioned:
            return None
        keys = self._keys[step.name]
        place = [name for name in self._keys if self._keys[name] == keys].index(step.name)
        if place == 0:
            return dg.BackfillPolicy.single_run()
        return dg.BackfillPolicy.multi_run(len(keys) + place - 1)

    def _add(self, step: Step) -> None:
        first, keys = sum(map(len, self._bits.values())), self._keys[step.name]
        self._bits[step.name] = {key: 1 << index for index, key in enumerate(keys, first)}
        ancestors = self._ancestors[step.name] = dict.fromkeys(keys, 0)
        parents: dict[str, None] = {}
        for key in keys:
            for read in step.reads(key):
                takes_all = self._takes_all(step, read.asset)
                for read_key in self._keys[read.asset] if takes_all else read.partitions:
                    parents[read.asset] = None
                    ancestors[key] |= self._bits[read.asset][read_key]
                    ancestors[key] |= self._ancestors[read.asset][read_key]

        self._upstream[step.name] = {name: self._edge(name, ancestors) for name in parents}
        if step.is_partitioned:
            self._complete(step.name)

    def _edge(self, parent: str, ancestors: Mapping[str, int]) -> dict[str, tuple[str, ...]]:
        """A partition that owes nothing to the parent, as a figure may, is reached through all."""
        every = self._keys[parent]
        return {key: self._partitions_in(parent, mask) or every for key, mask in ancestors.items()}

    def _complete(self, asset: str) -> None:
        """Follow Dagster's search from each ancestor, the nearest first."""
        upstream, ancestors = self._upstream[asset], self._ancestors[asset]
        targeted, distances = dict(self._bits[asset]), {asset: 0}
        for root in reversed(self._distances):
            in_root = sum(self._bits[root].values())
            if not any(mask & in_root for mask in ancestors.values()):
                continue
            ways = {
                p: self._distances[p][root] for p in upstream if root in self._distances.get(p, ())
            }
            distance = min(ways.values(), default=0)
            found = dict.fromkeys(ancestors, 0)
            for parent in (parent for parent in ways if ways[parent] == distance):
                for key in found:
                    found[key] |= self._targeting(parent, upstream[parent][key])
            if any(ancestors[key] & in_root & ~found[key] for key in found):
                upstream[root], found, distance = self._edge(root, ancestors), ancestors, 0
            distances[root] = distance + 1
            for key in found:
                targeted[key] |= found[key] & in_root
        self._targeted_from[asset], self._distances[asset] = targeted, distances

    def _union(self, asset: str, partitions: tuple[str, ...]) -> int:
        return reduce(or_, (self._targeted_from[asset][key] for key in partitions))

    def _takes_all(self, step: Step, parent: str) -> bool:
        """Donors are known only to the manifests. A backfill would hand in a batch for each shard
        as it lands, and wait for each in a run of its own."""
        is_batched = parent == step.judged_asset and bool(self._study.paid_judges)
        return parent in step.reads_any_of or is_batched

    def _partitions_of(self, asset: str, mask: int) -> tuple[str, ...]:
        return tuple(key for key, bit in self._bits[asset].items() if bit & mask)

    def _mapping(self, step: Step, parent: str) -> dg.PartitionMapping | None:
        if not (step.is_partitioned and self._study.steps[parent].is_partitioned):
            return None
        upstream = self._upstream[step.name][parent]
        if set(upstream.values()) == {self._keys[parent]}:
            return dg.AllPartitionMapping()
        downstream: dict[str, list[str]] = {}
        for key, parent_keys in upstream.items():
            for parent_key in parent_keys:
                downstream.setdefault(parent_key, []).append(key)
        return dg.StaticPartitionMapping(downstream)
