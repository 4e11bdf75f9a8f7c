import re
import sys

import psutil
import pytest

from eps_dagster.core import BuildStatus, Node, Progress, all_nodes
from eps_dagster.errors import Halted
from eps_dagster.execution import ahead_worker
from eps_dagster.execution.ahead import WORKER_LOST, Ahead
from eps_dagster.execution.cpu_workers import CpuWorkers
from eps_dagster.execution.materialise import materialise
from eps_dagster.inference import model_host, rollouts
from eps_dagster.inference.scoring import ScoringStep
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.instance import open_instance
from eps_dagster.resources.model import ModelResource
from tests.support.stand_in import StandIn
from tests.support.studies import bank_rows

SCORES = Node("anchor_scores", "voice")


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("EPS_CPU_WORKERS", "1")
    monkeypatch.setattr(model_host, "load", StandIn)
    monkeypatch.setattr(ModelResource().host(), "_loaded", None)


def services_of(lab, study):
    return Resources.on(lab.store).services(study, Progress(), force=False, run_id="run")


def expecting(lab, monkeypatch, study):
    """Return an `Ahead` whose worker is a thread, and the partitions that it has computed."""
    ahead, judges, computed = Ahead(study), services_of(lab, study).judges, []

    def ask(workers, process, node):
        reply = ahead_worker._build(study, judges, node)
        computed.extend([node] * bool(reply))
        return reply

    monkeypatch.setattr(CpuWorkers, "_start", lambda workers: None)
    monkeypatch.setattr(CpuWorkers, "_ask", ask)
    ahead.expect(BuildStatus(study, lab.store, judges.pins), all_nodes(study))
    return ahead, computed


def build(lab, study, asset, ahead):
    step = study.steps[asset]
    return list(materialise(study, step, step.partitions(), services_of(lab, study), ahead=ahead))


def contents(lab):
    return {
        (m.asset, m.partition): (m.recipe.fingerprint, m.content(tuple(m.files)), m.verdicts)
        for m in lab.store.all_current("tone")
    }


def test_a_run_commits_what_its_worker_computed_as_its_own(lab, monkeypatch):
    lab.write()
    lab.build(until="judge_scores")
    alone = contents(lab)

    monkeypatch.setenv("EPS_HOME", "second")
    lab.build()
    monkeypatch.setattr(ScoringStep, "build_all", None)  # so that only the worker can score
    monkeypatch.setattr(sys, "path", [*sys.path, lab.root])  # a `Path`, as a notebook may add
    children = psutil.Process().children()
    outcome = lab.eps("run", "tone", "--asset", "judge_scores")
    assert outcome.status == 0
    assert psutil.Process().children() == children
    assert re.search("judge_scores +6 computed", outcome.err)
    assert contents(lab).items() <= alone.items()
    (run_id,) = {m.origin.run_id for m in lab.store.all_current("tone", "judge_scores")}
    with open_instance(lab.store) as instance:
        assert instance.get_run_by_id(run_id).job_name == "tone_judge_scores"


def test_a_shard_is_scored_while_the_grid_goes_on_but_not_committed(lab, monkeypatch):
    lab.write()
    lab.build(until="anchor_gate")
    ahead, computed = expecting(lab, monkeypatch, study := lab.study())
    grid = study.steps["grid"]
    commits = materialise(study, grid, grid.partitions(), services_of(lab, study), ahead=ahead)
    first = Node("judge_scores", next(commits).manifest.partition)
    ahead._sent[first].result()
    commits.close()
    ahead.close()
    assert [node for node in computed if node.asset == "judge_scores"] == [first]
    assert not lab.store.all_current("tone", "judge_scores")


def test_nothing_is_computed_from_a_shard_that_failed_its_gate(lab, monkeypatch):
    lab.write()
    lab.build(until="anchor_gate")
    row = rollouts.answer_row
    monkeypatch.setattr(rollouts, "answer_row", lambda *a: row(*a) | {"injection_error": 1.0})
    ahead, _ = expecting(lab, monkeypatch, study := lab.study())
    with pytest.raises(Halted, match="patch_landed"):
        build(lab, study, "grid", ahead)
    replies = [sent.result() for node, sent in ahead._sent.items() if node.asset == "judge_scores"]
    ahead.close()
    assert replies == [None]


@pytest.mark.parametrize("change", ["pattern", "threshold", "pruned"])
def test_a_workers_result_is_not_taken_once_it_no_longer_fits(lab, monkeypatch, change):
    lab.write()
    lab.build(until="judge_pilot")
    ahead, _ = expecting(lab, monkeypatch, lab.study())
    replies = {node: sent.result() for node, sent in ahead._sent.items()}
    if change == "pattern":
        lab.write(rows=[row | {"pattern": row["pattern"][1:]} for row in bank_rows()])
    elif change == "threshold":
        lab.write(gates={"coherence": {"on_fail": "warn"}, "completeness": {"on_fail": "warn"}})
    else:
        (lab.store.root / replies[SCORES]["manifest"]["files"]["scores"]["path"]).unlink()
    lab.build(until="judge_pilot")
    monkeypatch.setattr(ahead, "_study", study := lab.study())
    build(lab, study, "anchor_scores", ahead)
    ahead.close()
    assert BuildStatus(study, lab.store, study.pins(lab.store)).is_settled(SCORES)


def test_the_run_builds_what_a_dead_worker_left_and_says_so(lab, monkeypatch):
    lab.write()
    lab.build(until="judge_pilot")
    monkeypatch.setattr(sys, "executable", "false")
    outcome = lab.eps("run", "tone", "--asset", "anchor_scores")
    assert re.search("anchor_scores +2 computed", outcome.err)
    assert " ".join(outcome.err.split()).count(WORKER_LOST) == 1


def test_only_what_costs_nothing_is_computed_ahead(lab):
    (lab.root / "mine.py").write_text("def score(item):\n    return 0\n")
    lab.write()
    assert lab.study().steps["judge_scores"].can_build_ahead
    for judge in ({"kind": "anthropic"}, {"kind": "python", "function": "mine.py:score"}):
        lab.write(judge=judge)
        found = {name for name, step in lab.study().steps.items() if step.can_build_ahead}
        assert "f_act" in found
        assert not found & {"grid", "anchor_scores", "judge_scores", "stats_json"}
