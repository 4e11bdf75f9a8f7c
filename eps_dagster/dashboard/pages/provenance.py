"""Lead from a figure or an asset to its manifests, and on to all that they came from."""

from itertools import groupby

from eps_dagster.core.lineage import ancestry
from eps_dagster.dashboard.addresses import NotFound
from eps_dagster.dashboard.pages.files import stored_table
from eps_dagster.dashboard.pages.overview import FIGURE
from eps_dagster.dashboard.rows import Selection
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, Visit
from eps_dagster.store import Manifest

PAGE_PARTITIONS = 100
PLOTTED = "plotted"


def figure(visit: Visit) -> Context:
    snapshot, name = visit.snapshot, visit.required("name")
    named = (m for m in snapshot.manifests if m.partition == name and FIGURE in m.files)
    if (found := next(named, None)) is None:
        raise NotFound(f"{snapshot.study} has no figure {name!r}.")
    shown = _lineage(snapshot, found)
    if PLOTTED not in found.files:
        return shown
    return shown | Selection(visit, stored_table(snapshot.store, found, PLOTTED)).page()


def asset(visit: Visit) -> Context:
    snapshot, name = visit.snapshot, visit.required("name")
    declared, stored = visit.freshness.partitions, snapshot.of(name)
    if not (keys := list(dict.fromkeys([*declared.get(name, ()), *stored]))):
        raise NotFound(f"{snapshot.study} has no asset {name!r}.")
    paging = visit.paging(PAGE_PARTITIONS, len(keys))
    return {
        "name": name,
        "partitions": [(key, stored.get(key)) for key in keys[paging.span]],
        "paging": paging,
    }


def manifest(visit: Visit) -> Context:
    found = visit.manifest()
    now = visit.snapshot.current(found.study, found.asset, found.partition)
    return _lineage(visit.snapshot, found) | {"now": now}


def _lineage(snapshot: Snapshot, result: Manifest) -> Context:
    versions = ancestry(snapshot.store, [result], snapshot.current)
    inputs = [version for version in versions if version.manifest.id != result.id]
    return {
        "manifest": result,
        "inputs": [(a, list(group)) for a, group in groupby(inputs, lambda v: v.manifest.asset)],
        "direct": {parent.asset for parent in result.parents},
    }
