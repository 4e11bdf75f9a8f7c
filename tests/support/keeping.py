"""For the tests of verifying, pruning and publishing."""

from contextlib import chdir, contextmanager
from dataclasses import replace
from unittest import mock

from eps_dagster.core.build_status import BuildStatus
from eps_dagster.reporting.figures import Figures
from tests.support.studies import Lab, bank_rows


def write_small(lab, name="tone", **settings):
    rows = [row for row in bank_rows() if row["cell"] == "voice"]
    return lab.write(name, **{"rows": rows, **settings})


def few_figures(kept=slice(1)):
    """Drawing takes longer than all the rest of a small study."""

    def init(self, figures, note, design, wiring, plain=Figures.__init__):
        plain(self, figures, note, design, replace(wiring, partitions=wiring.partitions[kept]))

    return mock.patch.object(Figures, "__init__", init)


@contextmanager
def elsewhere(root):
    """An empty workspace with no model."""
    root.mkdir(exist_ok=True)
    with chdir(root):
        yield Lab(root, None)


def due(lab, name="tone"):
    """The partitions that a run would touch, with their states."""
    study, store = lab.study(name), lab.store
    builds = BuildStatus(study, store, study.pins(store, persist=False))
    states = {str(node): builds.status(node).state for node in builds.nodes()}
    return {node: state for node, state in states.items() if state != "done"}


def computed(counts):
    """Of what `Lab.build` gives, the partitions that were computed, by asset."""
    return {key[0]: n for key, n in counts.items() if key[1:] == ("computed",)}


def tables(lab, name="tone"):
    """Every stored table's rows."""
    store = lab.store
    return {
        (m.asset, m.partition, table): repr(store.shard(m).rows(table))
        for m in store.all_current(name)
        for table, stored in m.files.items()
        if stored.rows is not None and not store.is_dropped(stored)
    }


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "locks" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
