"""Change manifests, whose ids are their hashes, and keep their lineage."""

from collections.abc import Callable, Iterable
from graphlib import TopologicalSorter
from typing import Any

from eps_dagster.store import Manifest

Stored = dict[str, Any]


def relinked(
    manifests: Iterable[Manifest], change: Callable[[Stored], Stored]
) -> dict[str, Manifest]:
    """Return the changed manifests by former id, parents first. Every parent must be given."""
    given = {manifest.id: manifest for manifest in manifests}
    graph = {key: [parent.manifest for parent in given[key].parents] for key in sorted(given)}
    changed: dict[str, Manifest] = {}
    for key in TopologicalSorter(graph).static_order():
        stored = change(given[key].as_stored())
        for parent in stored["parents"]:
            parent["manifest"] = changed[parent["manifest"]].id
        changed[key] = Manifest.model_validate(stored)
    return changed
