"""Materialize all, and a partition with all below it."""

import random

import dagster as dg
import pytest

from eps_dagster.assets.orchestration.factory import study_assets
from eps_dagster.core.build_status import Node, all_nodes
from eps_dagster.resources.bundle import Resources
from tests.fixtures.write import write_every_kind
from tests.inference.test_judging import JUDGE, fair
from tests.support.daemon import backfill, daemon, planned_backfill
from tests.support.keeping import due, write_small
from tests.support.studies import bank_rows

SUCCESS = ("COMPLETED_SUCCESS", [])


def descendants(study, first):
    found = {first}
    for node in all_nodes(study):
        reads = study.steps[node.asset].reads(node.partition)
        if any(Node(read.asset, key) in found for read in reads for key in read.partitions):
            found.add(node)
    return found


@pytest.mark.parametrize(
    "preset",
    [
        "quickstart",
        "ladder-quick",
        "order-quick",
        "invariance-quick",
        "coupling-quick",
        "tracing-quick",
        "steering-quick",
    ],
)
def test_a_backfill_targets_all_that_descends_from_its_partitions(lab, preset):
    study, instance = lab.study(preset), dg.DagsterInstance.ephemeral()
    definitions = dg.Definitions(study_assets(study), resources=Resources.on(lab.store).by_key())
    graph = definitions.resolve_asset_graph()

    def targeted(asset, partitions):
        root = dg.AssetKey([preset.replace("-", "_"), asset])
        data = planned_backfill(graph, instance, root, partitions).get_asset_backfill_data(graph)
        found = data.target_subset.iterate_asset_partitions()
        return {Node(each.asset_key.path[1], each.partition_key or "all") for each in found}

    roots = [name for name, step in study.steps.items() if not step.reads(step.partitions()[0])]
    assert set().union(*(targeted(root, None) for root in roots)) == set(all_nodes(study))
    for step in (step for step in study.steps.values() if step.is_partitioned):
        partition = random.Random(0).choice(step.partitions())
        found = targeted(step.name, [partition])
        assert found >= descendants(study, Node(step.name, partition))
        assert {node.partition for node in found if node.asset == step.name} == {partition}


@pytest.mark.slow
def test_a_backfill_waits_for_its_judge_and_reruns_one_partition_with_all_below(lab, server):
    server.respond, server.batch_s = fair, 2
    write_small(lab, stage2={"enabled": True}, judge=JUDGE, samples={"judge_pilot": 51})
    with daemon(lab) as instance:
        assert backfill(lab, instance, "tone/bank") == SUCCESS
        assert due(lab) == {}
        assert server.batches and max(server.bought.values()) == 1

        before = {each.partition: each for each in lab.store.all_current("tone", "grid")}
        forced = {"ops": {"tone__grid": {"config": {"force": True}}}}
        assert backfill(lab, instance, "tone/grid", ["voice__ce__steered"], forced) == SUCCESS
    after = lab.store.all_current("tone", "grid")
    (rerun,) = [each for each in after if each.id != before[each.partition].id]
    assert (rerun.partition, rerun.details["generated"]) == ("voice__ce__steered", 9)
    assert "Everything was up to date" in lab.eps("run", "tone").err


@pytest.mark.slow
def test_a_backfill_stops_at_a_gate_that_halts(lab):
    rows = [row | {"pattern": f"never {row['value']}"} for row in bank_rows()]
    lab.write(rows=rows, gates={"separation": {"on_fail": "halt"}})
    with daemon(lab) as instance:
        status, errors = backfill(lab, instance, "tone/bank")
    assert status == "COMPLETED_FAILED"
    assert errors and all("separation gate failed" in error for error in errors)
    assert lab.store.all_current("tone", "grid") == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rungs", "order", "moral", "pairs"])
def test_a_backfill_builds_each_other_kind(lab, name):
    for other in set(write_every_kind(lab.root, lab.root / "models")) - {name}:
        (lab.workspace.studies_folder / f"{other}.yaml").unlink()  # each run would load it
    study = lab.study(name)
    with daemon(lab, is_scripted=study.kind == "ladder") as instance:
        assert backfill(lab, instance, f"{name}/{next(iter(study.steps))}") == SUCCESS
    assert due(lab, name) == {}
