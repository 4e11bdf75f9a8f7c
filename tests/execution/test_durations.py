import json

import pytest

from eps_dagster.cli.plan import _counted
from eps_dagster.core import Node
from eps_dagster.execution.durations import Timing
from eps_dagster.execution.speeds import Sizes, find_speeds


def estimate(lab):
    found = json.loads(lab.eps("plan", "tone", "--json").out)["estimate"]
    return found, {each["part"]: each for each in found["durations"]}


def test_a_plan_times_the_whole_run_and_says_what_each_part_rests_on(lab):
    lab.write(model={"device": "cpu"})
    whole, parts = estimate(lab)
    assert list(parts) == ["loading", "prompts", "generation", "judging", "analyses", "figures"]
    assert whole["hours"] == pytest.approx(sum(each["hours"] for each in parts.values()))
    assert parts["generation"]["hours"] == pytest.approx(whole["gpu_hours"])
    assert parts["prompts"]["basis"].startswith("assumed for this CPU")

    lab.build(until="anchor_gate")
    lab.write(model={"device": "cpu"}, sampling={"seed": 1})
    _, parts = estimate(lab)
    assert parts["generation"]["basis"] == "measured by earlier runs on cpu"
    assert "prompts" not in parts  # which that speed includes
    assert "measured by earlier runs" in parts["judging"]["basis"]  # of the two early gates


def test_the_time_is_a_range_until_the_answers_length_is_known(lab):
    lab.write(sampling={"max_new_tokens": 12})
    assert "for answers of 5 to 12 tokens" in lab.eps("plan", "tone").out
    lab.build(until="anchors")
    assert "for answers of" not in lab.eps("plan", "tone").out


def test_a_study_in_a_gpus_dtype_is_planned_for_one(lab):
    lab.write(model={"dtype": "bfloat16"})
    assert estimate(lab)[0]["speed_basis"].startswith("assumed for an H100")


def test_prompts_are_timed_by_their_own_tokens_at_the_measured_speed(lab):
    lab.write()
    identity = (study := lab.study()).pins(lab.store).model(study.model).identity
    lab.store.write_speed(identity, {"tokens_per_s": 5.0, "device": "the CPU"})
    assert estimate(lab)[1]["prompts"]["basis"].startswith("assumed for this CPU")

    measured = {"tokens_per_s": 5.0, "prompt_tokens_per_s": 0.5, "device": "the CPU"}
    lab.store.write_speed(identity, measured)
    prompts = estimate(lab)[1]["prompts"]
    lab.build(until="bank")
    ((length,),) = lab.sql("select avg(len(token_ids)) from bank.contexts")
    read = 18 * (1.3 + 1 + 3)  # each context for its states, its anchors, and three arms
    assert prompts["hours"] * 3600 == pytest.approx(read * length / 0.5, rel=0.1)
    assert prompts["basis"] == "measured by eps check-model on the CPU"


def test_each_asset_or_static_batch_waits_for_its_longest_answer(lab):
    lab.write(sampling={"max_new_tokens": 1000})
    identity = (study := lab.study()).pins(lab.store).model(study.model).identity
    measured = {"tokens_per_s": 5.0, "lone_step_s": 0.1, "device": "the CPU"}

    def waits(**static):
        lab.store.write_speed(identity, measured | static)
        whole, parts = estimate(lab)
        return parts["tail"]["hours"] * 3600 / 0.1 / (1000 - whole["mean_tokens"]), whole

    assert waits()[0] == pytest.approx(2)  # the anchors and the grid
    count, whole = waits(static_rows=2)
    assert count == pytest.approx(whole["rollouts"] / 2)
    assert "while the longest answers finish" in lab.eps("plan", "tone").out


def test_a_speed_holds_only_for_the_path_that_it_was_measured_on(lab):
    lab.write()
    lab.build(until="anchors")
    identity = (study := lab.study()).pins(lab.store).model(study.model).identity
    lab.store.write_speed(identity, {"tokens_per_s": 5.0, "device": "the CPU"})
    lab.write(model={"path": "general"})
    assert estimate(lab)[0]["speed_basis"].startswith("assumed")


def test_an_analysis_on_the_device_is_not_charged_for_loading_the_model(lab):
    lab.write(mapshift={"enabled": True})
    speeds = find_speeds(study := lab.study(), lab.store, None, Sizes())
    timing = Timing(study, lab.store, None, Sizes(), speeds, answer_tokens=1)

    def loading_s(asset):
        return 3600 * timing.durations([Node(asset, study.steps[asset].partitions()[0])])[0].hours

    assert study.steps["mapshift"].uses_device
    assert loading_s("mapshift") == loading_s("stats") < loading_s("vc_bank")


def test_one_of_anything_is_counted_in_the_singular():
    names = ("sites", "train_stories", "forward passes", "pairs to trace", "judge_calls_each")
    singular = ["site", "train story", "forward pass", "pair to trace", "judge call each"]
    assert [_counted(1, name) for name in names] == [f"1 {each}" for each in singular]
    assert _counted(1200, "train_stories") == "1,200 train stories"
