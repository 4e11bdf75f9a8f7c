"""Executing a check builds nothing, and Dagster shows as out of date what `eps plan` does."""

from collections import Counter

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from eps_dagster.assets.orchestration.checks import UP_TO_DATE, report_out_of_date
from eps_dagster.definitions import workspace_definitions
from eps_dagster.resources.dagster_internals import shown_checks
from eps_dagster.resources.instance import open_instance
from tests.support.edits import Editor, left_to_do
from tests.support.keeping import few_figures, write_small
from tests.support.launching import execute_check, launch


def outcomes(result):
    assert result.get_asset_materialization_events() == []
    return {each.partition: each.passed for each in result.get_asset_check_evaluations()}


def test_a_check_judges_what_is_stored_and_builds_nothing(lab):
    lab.write()
    assert outcomes(execute_check(lab, "bank", "token_identity")) == {"voice": False, "pet": False}
    assert lab.store.all_current("tone") == []

    lab.build(until="judge_pilot")
    stored = lab.store.all_current("tone")
    assert outcomes(execute_check(lab, "anchor_gate", "separation")) == {None: False}
    assert outcomes(execute_check(lab, "judge_pilot", "pilot")) == {None: True}
    assert outcomes(execute_check(lab, "bank", "token_identity")) == {"voice": True, "pet": True}
    assert outcomes(execute_check(lab, "anchors", "cap_hit", "pet")) == {"pet": False}

    lab.write(gates={"cap_hit": {"max_share": 1}})
    assert outcomes(execute_check(lab, "anchors", "cap_hit", "pet")) == {"pet": True}
    lab.write(gates={"cap_hit": {"max_share": 1}}, sampling={"seed": 1})
    for check in ("cap_hit", "up_to_date"):
        assert outcomes(execute_check(lab, "anchors", check, "pet")) == {"pet": False}
    assert lab.store.all_current("tone") == stored


def test_a_gate_is_blocking_just_if_it_halts(lab):
    lab.write(gates={"injection": {"on_fail": "warn"}})
    assets = workspace_definitions(lab.workspace).assets
    blocking = {spec.name: spec.blocking for asset in assets for spec in asset.check_specs}
    names = ("patch_landed", "injection", "cap_hit", "up_to_date")
    assert [blocking[name] for name in names] == [True, False, False, False]


def test_a_partition_can_go_out_of_date_and_back_any_number_of_times(lab):
    lab.write()
    assert launch(lab, "bank", "voice").success
    key = dg.AssetCheckKey(dg.AssetKey(["tone", "bank"]), UP_TO_DATE)
    with open_instance(lab.store) as instance:
        for reason in ("an edit", None, "another", None):
            report_out_of_date(lab.study(), lambda node, reason=reason: reason, instance)
            assert shown_checks(instance, key)["voice"] == (reason is None)


def shown_out_of_date(definitions, instance):
    """By asset, the partitions whose `up_to_date` the UI does not show as passed."""
    keys = [
        (spec.key, spec.partitions_def)
        for asset in definitions.assets
        for spec in asset.check_specs
        if spec.name == "up_to_date"
    ]
    states, left = instance.event_log_storage.get_asset_check_state(keys), Counter()
    for key, partitions in keys:
        by_status = {status.name: subset.size for status, subset in states[key].subsets.items()}
        assert by_status["SUCCEEDED"] + by_status["FAILED"] == (
            partitions.get_num_partitions() if partitions else 1
        )
        left[key.asset_key.path[1]] = by_status["FAILED"]
    return dict(+left)


def unsynced(definitions, instance):
    graph = definitions.resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    return {
        node.key.path[1]
        for node in graph.asset_nodes
        for key in (node.partitions_def.get_partition_keys() if node.is_partitioned else [None])
        if resolver.get_status(node.key, key) != StaleStatus.FRESH
    }


@pytest.mark.slow
def test_after_random_edits_dagster_shows_what_the_plan_does_with_no_reload(lab):
    write_small(lab)
    with few_figures():
        assert lab.eps("run", "tone").status == 0
        definitions, editor, seen = workspace_definitions(lab.workspace), Editor(lab, 1), set()
        sensor = definitions.resolve_sensor_def("up_to_date_tone")
        everything = {name: len(step.partitions()) for name, step in lab.study().steps.items()}
        for _ in range(14):
            done = editor.edit()
            if done.startswith("build"):
                lab.eps("run", "tone")  # the editor builds without Dagster
            with open_instance(lab.store) as instance:
                sensor.evaluate_tick(dg.build_sensor_context(instance=instance))
                shown, left = shown_out_of_date(definitions, instance), left_to_do(lab)
            assert shown == (everything if left is None else left), done
            seen.add(sum(shown.values()))
    assert 0 in seen and len(seen) > 2


@pytest.mark.slow
def test_unsynced_follows_a_changed_partition_and_an_update_leaves_no_mark(lab):
    def marks():
        with open_instance(lab.store) as instance:
            return unsynced(workspace_definitions(lab.workspace), instance)

    write_small(lab)
    with few_figures():
        assert lab.eps("run", "tone").status == 0
        assert marks() == set()

        # The bank changes, in a file that the grid does not read.
        bank = lab.workspace.studies_folder / "tone.csv"
        bank.write_text(bank.read_text().replace("a calm reply", "a quiet reply"))
        assert launch(lab, "bank", "voice").success
        assert marks() >= {"grid", "judge_scores"}
        assert "generated" not in lab.eps("run", "tone").err
        assert marks() == set()

        Editor(lab, 0).set(("draws", "grid"), 2)
        assert launch(lab, "grid", "voice__ce__steered").success
        assert marks() == {"judge_scores", "f_act", "judge_agreement"}
