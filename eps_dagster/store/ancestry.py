"""Find the exact versions that a result was built from."""

from collections.abc import Iterable

from eps_dagster.store.manifest import Manifest, Parent
from eps_dagster.store.store import Store


def with_ancestors(store: Store, manifest: Manifest) -> list[Manifest]:
    """Add the manifest's ancestors in its own study, taking each partition's nearest version."""
    found = {(manifest.asset, manifest.partition): manifest}
    queue = [manifest]
    for child in queue:
        for parent in child.parents:
            if parent.study is None and (parent.asset, parent.partition) not in found:
                queue.append(store.manifest(parent.manifest))
                found[parent.asset, parent.partition] = queue[-1]
    return queue


def with_lineage(
    store: Store, results: Iterable[Manifest]
) -> tuple[dict[str, Manifest], dict[str, Parent]]:
    """Return the results with every version behind them, in any study, and the parents whose
    manifests cannot be read. Both are keyed by manifest id."""
    found = {result.id: result for result in results}
    queue, lost = list(found.values()), {}
    for child in queue:
        for parent in (each for each in child.parents if each.manifest not in found):
            if manifest := store.find(parent.manifest):
                found[manifest.id] = manifest
                queue.append(manifest)
            else:
                lost[parent.manifest] = parent
    return found, lost
