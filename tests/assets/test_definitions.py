"""The asset graph, and launches that come from Dagster."""

import dagster as dg
import pytest

from eps_dagster.definitions import workspace_definitions
from resources.instance import open_instance
from tests.support.studies import bank_rows

GRAPH = {
    "bank": "",
    "vc_bank": "bank",
    "anchors": "bank vc_bank",
    "judge_pilot": "anchors bank",
    "anchor_gate": "anchors bank judge_pilot",
    "grid": "anchor_gate bank vc_bank",
    "probe": "bank vc_bank",
    "anchor_scores": "anchors bank judge_pilot",
    "judge_scores": "bank grid judge_pilot",
    "f_act": "anchors bank grid",
    "pair_anchors": "anchor_scores bank",
    "f_cells": "bank f_act judge_scores pair_anchors",
    "stats": "bank f_cells probe",
    "stats_json": "stats",
    "figures": "f_cells stats",
    "judge_agreement": "anchor_scores anchors bank grid judge_scores stats",
}


def launch(lab, asset, partition):
    """One partition, as the UI's Materialize button launches it."""
    key = dg.AssetKey(["tone", asset])
    job = workspace_definitions(lab.workspace).resolve_implicit_global_asset_job_def()
    with open_instance(lab.store) as instance:
        return job.get_subset(asset_selection={key}).execute_in_process(
            partition_key=partition, instance=instance, raise_on_error=False
        )


def failure(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.error.message


def test_the_graph_is_that_of_the_design(lab):
    lab.write()
    definitions = workspace_definitions(lab.workspace)
    dg.Definitions.validate_loadable(definitions)
    specs = [spec for spec in definitions.resolve_all_asset_specs() if spec.key.path[0] == "tone"]
    edges = {s.key.path[1]: sorted(dep.asset_key.path[1] for dep in s.deps) for s in specs}
    assert edges == {asset: parents.split() for asset, parents in GRAPH.items()}


def test_a_comparison_depends_on_both_studies(lab):
    lab.write("my-base")
    lab.write(compare_with=["my-base", "absent"])
    graph = workspace_definitions(lab.workspace).resolve_asset_graph()
    parents = {
        key.to_user_string() for key in graph.get(dg.AssetKey(["tone", "transfer"])).parent_keys
    }
    assert parents >= {"my_base/stats_json", "tone/stats_json"}


def test_a_failed_gate_stops_the_spend_from_the_command_line_and_from_dagster(lab):
    rows = [row | {"pattern": f"never {row['value']}"} for row in bank_rows()]
    lab.write(rows=rows, gates={"separation": {"on_fail": "halt"}})
    for arguments in ([], ["--asset", "grid", "--force"]):
        outcome = lab.eps("run", "tone", *arguments)
        assert (outcome.status, "separation gate failed" in outcome.err) == (3, True)
    assert "separation gate failed" in failure(launch(lab, "grid", "pet__ce__steered"))
    assert lab.store.all_current("tone", "grid") == []
    assert "separation halts on anchor_gate/all" in lab.eps("status", "tone").out


def test_a_verdict_on_older_inputs_does_not_license_a_launch(lab):
    lab.write()
    lab.build(until="anchor_gate")
    assert launch(lab, "grid", "pet__ce__steered").success
    lab.write(sampling={"seed": 1})
    assert "which is not up to date" in failure(launch(lab, "grid", "pet__ce__shuffled"))
    assert [m.partition for m in lab.store.all_current("tone", "grid")] == ["pet__ce__steered"]


@pytest.mark.slow
def test_one_job_brings_a_study_up_to_date(lab):
    lab.write()
    job = workspace_definitions(lab.workspace).resolve_job_def("update_tone")
    with open_instance(lab.store) as instance:
        assert job.execute_in_process(instance=instance).success
    assert "Everything was up to date" in lab.eps("run", "tone").err
