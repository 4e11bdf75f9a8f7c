"""One small study, and what an undisturbed run of it gives."""

import os
import shutil
from dataclasses import dataclass

import dagster as dg
import pytest

from eps_dagster.core.build_status import all_nodes
from eps_dagster.core.workspace import Workspace
from eps_dagster.resources.instance import open_instance
from tests.support.processes import Forked, engine_log, tables
from tests.support.studies import Lab

GOAL = ("run", "tone", "--asset", "stats_json")  # the figures take longer than all the rest


@dataclass
class Clean:
    studies: object
    tables: dict
    rollouts: list
    partitions: int


@pytest.fixture(scope="session")
def clean(tmp_path_factory, model_folder):
    lab = Lab(tmp_path_factory.mktemp("clean"), model_folder)
    lab.write(slots=["ce", "pe"], draws={"anchors": 3, "grid": 2})
    run = Forked(lab.root, *GOAL, STAND_IN_LOG="engine.log")
    assert run.wait() == 0, run.output
    events = [event for _, event in engine_log(lab.root / "engine.log") if event != "load"]
    found = tables(lab.workspace)
    assert {"rollouts", "judge_scores", "f_cells", "units", "gates"} <= found.keys()
    return Clean(lab.workspace.studies_folder, found, events, len(lab.store.all_current("tone")))


class Trial:
    goal = GOAL

    def __init__(self, root, clean):
        shutil.copytree(clean.studies, root / "studies")
        self.root, self.clean, self.workspace = root, clean, Workspace(root)
        self.log = root / "engine.log"

    def start(self, goal=GOAL, **options):
        # A fork has its server's environment, and not the one that a test has set since.
        ours = {k: v for k, v in os.environ.items() if k.startswith(("EPS_", "XDG_"))}
        return Forked(self.root, *goal, STAND_IN_LOG=str(self.log), **ours | options)

    def count(self):
        return len(list(self.workspace.store.root.glob("studies/tone/*/*.json")))

    def committed(self):
        manifests = self.workspace.store.all_current("tone")
        return {(m.asset, m.partition): m for m in manifests}

    def rollouts(self):
        return [event for _, event in engine_log(self.log) if event != "load"]

    def finish(self, but_for=()):
        """The next run must end well, and redo nothing that was committed."""
        store, before = self.workspace.store, self.committed()
        kept = {place: manifest for place, manifest in before.items() if place not in but_for}
        shards = [store.shard(m) for m in kept.values() if "rollouts" in m.files]
        paid = {row["reuse_key"] for shard in shards for row in shard.rows("rollouts")}
        self.log.unlink(missing_ok=True)
        run = self.start()
        assert run.wait() == 0, run.output
        assert not paid & set(self.rollouts())
        assert kept.items() <= self.committed().items()
        self.check()

    def check(self):
        assert tables(self.workspace) == self.clean.tables
        with open_instance(self.workspace.store) as instance:
            assert all(run.is_finished for run in instance.get_runs())
            study = self.workspace.find("tone")
            for asset, key in (node for node in all_nodes(study) if node in self.committed()):
                if study.steps[asset].is_partitioned:
                    assert key in instance.get_materialized_partitions(dg.AssetKey(["tone", asset]))


@pytest.fixture
def trial(tmp_path, clean):
    return Trial(tmp_path, clean)
