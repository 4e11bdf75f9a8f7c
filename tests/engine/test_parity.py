"""The parity gate passes a sound engine, and each of its measures trips on the fault it is for."""

from dataclasses import astuple, replace
from unittest import mock

import pytest
import torch

from eps_dagster.engine import speed
from eps_dagster.engine.continuous.mixing import TorchMixing
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Scheduler
from eps_dagster.engine.loading import load_engine, wrap_model
from eps_dagster.engine.parity import BRIEF, FULL, check_parity
from eps_dagster.engine.reference import in_float32, teacher_force
from eps_dagster.engine.static import StaticEngine
from eps_dagster.engine.taps import Taps
from tests.engine.workloads import (
    disagreements,
    forget_after_prefill,
    prompt,
    relative_error,
    request,
    run,
)
from tests.support.tiny_models import tiny_model


def failures(parity):
    return {measure.name for measure in parity.measures if not measure.passed}


def engine_for(architecture, dtype=torch.float32):
    return wrap_model(tiny_model(architecture, initializer_range=0.1).to(dtype), max_rows=12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("architecture", ["qwen3_5", "qwen2", "bloom"])
def test_a_sound_engine_passes(architecture, dtype):
    parity = check_parity(engine_for(architecture, dtype), text=prompt(50))

    assert parity.passed, parity


def test_the_full_check_has_a_long_row_and_rows_that_join_midway(monkeypatch):
    lengths, admit = [], Scheduler.admit
    joined_beside_a_compared_row = []

    def watch(scheduler):
        lengths.extend(row.length for row in scheduler.running)
        under_way = any(row.answer and row.draw.keep_logits for row in scheduler.running)
        admissions = admit(scheduler)
        if under_way:
            joined_beside_a_compared_row.extend(
                a for a in admissions if a.rows[-1].draw.keep_logits
            )
        return admissions

    monkeypatch.setattr(Scheduler, "admit", watch)

    assert check_parity(engine_for("qwen3"), FULL).passed
    assert max(lengths) > 2000
    assert len(joined_beside_a_compared_row) >= 3


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_dropped_patch_trips_the_patched_measures_and_no_others(dtype, monkeypatch):
    monkeypatch.setattr(Taps, "edit", lambda *_: None)

    parity = check_parity(engine_for("qwen3_5", dtype))

    assert not parity.passed
    assert failures(parity) == {m.name for m in parity.measures if "unpatched" not in m.name}


def test_a_dropped_recurrent_state_trips_logits_and_states(monkeypatch):
    forget_after_prefill(monkeypatch, "state")

    parity = check_parity(engine_for("qwen3_5", torch.bfloat16))

    assert failures(parity) == {measure.name for measure in parity.measures} - {"injection"}


def test_wrong_sums_trip_the_answer_states_alone(monkeypatch):
    collect = Runner.collect

    def collect_inflated(runner, rows):
        for row in rows:
            runner._slots.state_sum[row.slot] *= 1.01
        return collect(runner, rows)

    monkeypatch.setattr(Runner, "collect", collect_inflated)

    assert {name.split(",")[0] for name in failures(check_parity(engine_for("llama")))} == {
        "answer states"
    }


@pytest.mark.parametrize("architecture", ["qwen3_5", "bloom"])
def test_the_reference_equals_a_float32_copy_and_leaves_the_model_as_it_was(architecture):
    narrow, wide = (tiny_model(architecture).bfloat16() for _ in range(2))
    asked, answer = request("r", prompt(9)), prompt(5)
    before = teacher_force(narrow, asked, answer)

    with in_float32(narrow):
        widened = teacher_force(narrow, asked, answer)

    exact = teacher_force(wide.float(), asked, answer)
    assert relative_error(widened.logits, exact.logits) < 1e-5
    assert relative_error(before.logits, exact.logits) > 1e-3
    assert (teacher_force(narrow, asked, answer).logits == before.logits).all()


def test_a_model_whose_first_weight_is_in_float32_is_allowed_half_precisions_error():
    model = tiny_model("llama", initializer_range=0.1).bfloat16()
    model.first = torch.nn.Parameter(torch.ones(1))

    parity = check_parity(StaticEngine(model, max_rows=4, reason="asked for"), BRIEF)

    assert model.dtype == torch.float32
    assert parity.passed
    assert parity.measures[0].plain_error > 1e-3


def without_windows(monkeypatch):
    attend = TorchMixing.attend

    def unlimited(mixing, queries, attention, cached):
        return attend(mixing, queries, replace(attention, window=None), cached)

    monkeypatch.setattr(TorchMixing, "attend", unlimited)


@pytest.mark.parametrize("window", [200, 4096])  # the second is checked on a narrowed copy
def test_a_model_whose_window_is_ignored_loads_on_the_general_path(window, tmp_path, monkeypatch):
    tiny_model("mistral", sliding_window=window).save_pretrained(tmp_path)
    sound = load_engine(tmp_path, dtype="float32", device="cpu")
    assert (sound.describe()["path"], sound.windows()) == ("continuous", {window})
    without_windows(monkeypatch)

    engine = load_engine(tmp_path, dtype="float32", device="cpu")

    assert engine.describe()["path"] == "general"
    assert "differs from transformers on the continuous path" in engine.describe()["note"]
    assert ("logits, past the window" in engine.describe()["note"]) == (window == 200)
    assert engine.model.config.sliding_window == window


def test_a_token_that_rounding_sends_to_another_expert_is_no_fault(monkeypatch):
    options = {"initializer_range": 0.1, "use_sliding_window": True, "sliding_window": 8}
    engine = wrap_model(tiny_model("qwen3_moe", seed=10, **options).bfloat16(), max_rows=12)
    assert check_parity(engine, BRIEF).passed  # on the first prompts, this model has such a token

    without_windows(monkeypatch)

    assert not check_parity(engine, BRIEF).passed


def test_a_model_that_fails_in_the_check_loads_on_the_general_path(tmp_path, monkeypatch):
    (model := tiny_model("llama")).save_pretrained(tmp_path)
    monkeypatch.setattr(Runner, "decode", mock.Mock(side_effect=RuntimeError("no kernel")))
    requests = [request("r", prompt(9))]

    engine = load_engine(tmp_path, dtype="float32", device="cpu")

    assert "fails on the continuous path (no kernel)" in engine.describe()["note"]
    assert disagreements(model, requests, run(engine, requests)) == {}


def test_a_model_without_a_float32_reference_keeps_the_general_paths_batches(tmp_path, monkeypatch):
    tiny_model("llama").save_pretrained(tmp_path)
    half_only = mock.Mock(side_effect=AssertionError("no float32"))
    monkeypatch.setattr("eps_dagster.engine.parity.in_float32", half_only)

    note = load_engine(tmp_path, dtype="bfloat16", device="cpu").describe()["note"]

    assert "fails in float32 (no float32), so it runs in static batches" in note


@pytest.mark.parametrize(("architecture", "static_rows"), [("llama", None), ("bloom", 12)])
def test_the_rates_tell_prefill_from_decode(architecture, static_rows, monkeypatch):
    def timed(engine, requests):
        tokens = sum(len(rollout.token_ids) for rollout in engine.generate(requests))
        seconds = sum(len(each.token_ids) for each in requests) / 400 + tokens / 50 * (tokens > 9)
        return speed.Speed(len(requests), tokens, seconds if len(requests) > 1 else tokens / 4)

    monkeypatch.setattr(speed, "time_generation", timed)

    rates = speed.measure_rates(engine_for(architecture))

    assert astuple(rates) == pytest.approx((50, 400, 0.25, static_rows))
