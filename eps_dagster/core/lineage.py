"""Trace a result to exact versions, from manifests alone, and its columns, from the SQL."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from eps_dagster.core.registry import registry
from eps_dagster.core.warehouse import model_lineage
from eps_dagster.dbt_like_sql.column_lineage import StoredColumn
from eps_dagster.dbt_like_sql.project import Project
from eps_dagster.store import Manifest, Store, StoredFile

Standing = Literal[
    "current",
    "equivalent",  # a newer manifest is current, and the files in question are the same in it
    "superseded",
    "removed",  # its study no longer has the partition
]
Current = Callable[[str, str, str], Manifest | None]  # by study, asset and partition


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    names: tuple[str, ...]  # the files that were read; none if only its gates had to pass
    standing: Standing

    @property
    def files(self) -> dict[str, StoredFile]:
        return {name: file for name, file in self.manifest.files.items() if name in self.names}

    @property
    def is_outdated(self) -> bool:
        return self.standing in ("superseded", "removed")


def standing(manifest: Manifest, names: tuple[str, ...], current: Current) -> Standing:
    now = current(manifest.study, manifest.asset, manifest.partition)
    if now is None:
        return "removed"
    if now.id == manifest.id:
        return "current"
    return "equivalent" if now.content(names) == manifest.content(names) else "superseded"


def ancestry(
    store: Store, results: Iterable[Manifest], current: Current | None = None
) -> list[Version]:
    """List the results and all that their content came from, each asset before those it read.

    A parent that only had to pass its gates is listed, but its own inputs are not: none of its
    data reached the result.
    """
    manifests = {result.id: result for result in results}
    read = {key: set(result.files) for key, result in manifests.items()}
    queue, followed = list(manifests.values()), set(manifests)
    while queue:
        child = queue.pop()
        for parent in child.parents:
            manifests[parent.manifest] = store.manifest(parent.manifest)
            read.setdefault(parent.manifest, set()).update(parent.files)
            if parent.files and parent.manifest not in followed:
                followed.add(parent.manifest)
                queue.append(manifests[parent.manifest])

    order = asset_order(manifests.values())[::-1]
    versions = [
        Version(manifest, names, standing(manifest, names, current or store.current))
        for key, manifest in manifests.items()
        for names in [tuple(sorted(read[key]))]
    ]
    return sorted(versions, key=lambda v: (order.index(v.manifest.asset), v.manifest.partition))


@cache
def sql_lineage(model: str, project: Project | None = None) -> dict[str, list[StoredColumn]]:
    return model_lineage(project or registry().sql, model, registry().schemas)


def asset_order(manifests: Iterable[Manifest]) -> list[str]:
    """List each asset after those that it reads."""
    reads: dict[str, set[str]] = {}
    for manifest in manifests:
        reads.setdefault(manifest.asset, set()).update(p.asset for p in manifest.parents)
    graph = {asset: sorted(reads[asset] - {asset}) for asset in sorted(reads)}
    try:
        return [asset for asset in TopologicalSorter(graph).static_order() if asset in reads]
    except CycleError:  # one study's asset can read a later asset of another study
        return list(graph)
