"""The exact versions that a result was built from."""

from eps_dagster.store.manifest import Manifest
from eps_dagster.store.store import Store


def with_ancestors(store: Store, manifest: Manifest) -> list[Manifest]:
    """Within its own study, and of each partition the version nearest to it."""
    found = {(manifest.asset, manifest.partition): manifest}
    queue = [manifest]
    for child in queue:
        for parent in child.parents:
            if parent.study is None and (parent.asset, parent.partition) not in found:
                queue.append(store.manifest(parent.manifest))
                found[parent.asset, parent.partition] = queue[-1]
    return queue
