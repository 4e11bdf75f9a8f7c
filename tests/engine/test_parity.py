"""The parity gate passes a sound engine, and each of its measures trips on the fault it is for."""

import pytest
import torch

from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Scheduler
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.parity import FULL, check_parity
from eps_dagster.engine.reference import in_float32, teacher_force
from eps_dagster.engine.speed import measure_speed
from eps_dagster.engine.taps import Taps
from tests.engine.workloads import forget_after_prefill, prompt, relative_error, request
from tests.support.tiny_models import tiny_model


def failures(parity):
    return {measure.name for measure in parity.measures if not measure.passed}


def engine_for(architecture, dtype=torch.float32):
    return wrap_model(tiny_model(architecture, initializer_range=0.1).to(dtype), max_rows=12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("architecture", ["qwen3_5", "qwen2", "gpt2"])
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


@pytest.mark.parametrize("architecture", ["qwen3_5", "gpt2"])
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


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_speed_counts_the_tokens_of_one_full_batch(architecture):
    speed = measure_speed(engine_for(architecture))

    assert (speed.rollouts, speed.tokens) == (12, 12 * 24)
    assert speed.tokens_per_s == pytest.approx(speed.tokens / speed.seconds)
