"""Delete expendable files once all their readers are done, and rebuild them when needed."""

from collections.abc import Collection, Iterable

from eps_dagster.core import BuildStatus, Node, Study, all_nodes
from eps_dagster.inputs.models import Pins
from eps_dagster.store import Store


def drop_consumed_files(study: Study, store: Store, pins: Pins) -> None:
    """A file that another study also holds is kept: that one may still need it."""
    candidates = {n: study.steps[n.asset].expendable(n.partition) for n in all_nodes(study)}
    if not any(candidates.values()):
        return
    builds, consumed = BuildStatus(study, store, pins), []
    kept = {
        stored.sha256
        for name in store.studies()
        for manifest in (store.all_current(name) if name != study.name else ())
        for stored in manifest.files.values()
    }
    awaited = {
        (Node(read.asset, key), name)
        for node in candidates
        if not builds.is_settled(node) or builds.status(node).halts
        for read in study.steps[node.asset].reads(node.partition)
        for key in read.partitions
        for name in read.files
    }
    for node, names in candidates.items():
        manifest = store.current(study.name, *node)
        for name, stored in manifest.files.items() if manifest else ():
            if name in names and builds.is_settled(node) and (node, name) not in awaited:
                consumed.append(stored)
            else:
                kept.add(stored.sha256)
    for stored in consumed:
        if stored.sha256 not in kept and not store.is_dropped(stored):
            store.drop(stored)


def mark_dropped_inputs_due(
    builds: BuildStatus, nodes: Iterable[Node], forced: Collection[Node]
) -> bool:
    """Mark as missing the dropped files that these builds would read. Return whether there were
    any, in which case `builds` is out of date."""
    due = (node for node in nodes if node in forced or builds.status(node).state == "ready")
    jobs = filter(None, (builds.status(node).job for node in due))
    inputs = (each for job in jobs for each in job.inputs)
    needed = [m.files[name] for m, names in inputs for name in names if name in m.files]
    dropped = list(filter(builds.store.is_dropped, needed))
    for stored in dropped:
        builds.store.unmark_dropped(stored)
    return bool(dropped)
