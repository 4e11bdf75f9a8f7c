"""Files that are deleted once all that reads them is done, and rebuilt if they are needed again."""

from collections.abc import Collection, Iterable

from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.study import Study
from eps_dagster.pipeline.survey import Node, Survey, all_nodes
from eps_dagster.store.manifest import StoredFile
from eps_dagster.store.store import Store


def drop_spent(study: Study, store: Store, pins: Pins) -> None:
    """A file that another study also holds is kept: that one may still need it."""
    offered = {n: study.steps[n.asset].expendable(n.partition) for n in all_nodes(study)}
    if not any(offered.values()):
        return
    survey, spent = Survey(study, store, pins), []
    kept = {
        stored.sha256
        for name in store.studies()
        for manifest in (store.all_current(name) if name != study.name else ())
        for stored in manifest.files.values()
    }
    awaited = {
        (Node(read.asset, key), name)
        for node in offered
        if not survey.is_settled(node) or survey.status(node).halts
        for read in study.steps[node.asset].reads(node.partition)
        for key in read.partitions
        for name in read.files
    }
    for node, names in offered.items():
        manifest = store.current(study.name, *node)
        for name, stored in manifest.files.items() if manifest else ():
            if name in names and survey.is_settled(node) and (node, name) not in awaited:
                spent.append(stored)
            else:
                kept.add(stored.sha256)
    for stored in spent:
        if stored.sha256 not in kept and not store.is_dropped(stored):
            store.drop(stored)


def recall_needed(survey: Survey, nodes: Iterable[Node], forced: Collection[Node]) -> bool:
    """Make missing the dropped files that these builds would read. Returns whether there were any,
    in which case the survey is out of date."""
    due = (node for node in nodes if node in forced or survey.status(node).state == "ready")
    needed = [stored for node in due for stored in _read_by(survey, node)]
    dropped = list(filter(survey.store.is_dropped, needed))
    for stored in dropped:
        survey.store.recall(stored)
    return bool(dropped)


def _read_by(survey: Survey, node: Node) -> list[StoredFile]:
    job = survey.status(node).job
    inputs = job.inputs if job else ()
    return [m.files[name] for m, names in inputs for name in names if name in m.files]
