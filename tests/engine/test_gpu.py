"""Test the fast path at published models' shapes, in bfloat16. The largest needs an 80 GB GPU."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from benchmarks.engine_models import random_model
from eps_dagster.engine.continuous import engine as continuous
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.continuous.runner import Runner
from eps_dagster.engine.continuous.scheduler import Capacity
from eps_dagster.engine.continuous.sizing import TUNING
from eps_dagster.engine.interface import Continuation, Edit, Reading, Sampling
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.parity import FULL, check_parity
from eps_dagster.engine.reference import teacher_force
from eps_dagster.engine.taps import Taps
from tests.engine.workloads import (
    branching_prompts,
    donor_edits,
    fit_p_value,
    forget_after_prefill,
    prompt,
    relative_error,
    request,
    run,
)
from tests.support.tiny_models import tiny_model

pytestmark = pytest.mark.gpu

GIB = 2**30


def fast_engine(shape, **limits):
    engine = wrap_model(random_model(shape, "cuda"), **limits)
    assert engine.describe()["path"] == "fast"
    return engine


def failures(parity):
    for measure in parity.measures:
        print(f"{measure.name}: {measure.error:.4f}, plain {measure.plain_error:.4f}")
    return {measure.name for measure in parity.measures if not measure.passed}


@pytest.fixture(scope="module")
def hybrid():
    engine = fast_engine("qwen3.5-9b", max_rows=32, cache_bytes=4 * GIB)
    yield engine
    engine.release()


def test_the_hybrid_is_as_close_to_float32_as_transformers_is_over_a_long_answer(hybrid):
    scope = replace(FULL, rows=((100, 2048), *FULL.rows[1:]))

    assert failures(check_parity(hybrid, scope)) == set()


def test_a_dropped_patch_fails_parity(hybrid, monkeypatch):
    monkeypatch.setattr(Taps, "edit", lambda *_: None)

    failed = failures(check_parity(hybrid))

    assert {"injection", "logits, context-end", "logits, prefix-end"} <= failed
    assert not any("unpatched" in name for name in failed)


def test_a_dropped_recurrent_state_fails_parity(hybrid, monkeypatch):
    forget_after_prefill(monkeypatch, "state")

    assert len(failures(check_parity(hybrid))) == 6


@pytest.mark.parametrize("shape", ["qwen2.5-7b", "qwen3-0.6b", "smollm2-360m"])
def test_attention_models_are_as_close_to_float32_as_transformers_is(shape):
    engine = fast_engine(shape, max_rows=32, cache_bytes=2 * GIB)

    assert failures(check_parity(engine, FULL)) == set()


@pytest.mark.parametrize("shape", ["mistral-7b", "gemma3-12b", "qwen3-30b-a3b", "gpt-oss-20b"])
def test_other_families_are_as_close_to_float32_as_transformers_is(shape):
    engine = fast_engine(shape, max_rows=32, cache_bytes=4 * GIB)

    assert failures(check_parity(engine, FULL)) == set()


def test_an_ignored_window_fails_parity(monkeypatch):
    from eps_dagster.engine.continuous.triton_kernels import TritonMixing

    engine, attend = fast_engine("gemma2-2b", max_rows=32, cache_bytes=2 * GIB), TritonMixing.attend
    assert failures(check_parity(engine)) == set()
    monkeypatch.setattr(
        TritonMixing, "attend", lambda m, q, own, kv: attend(m, q, replace(own, window=None), kv)
    )

    assert "logits, past the window" in failures(check_parity(engine))


def test_a_model_that_waits_for_the_gpu_runs_without_graphs():
    def wait(_module, inputs):
        inputs[0].sum().item()

    model = tiny_model("llama").cuda()
    model.model.layers[1].mlp.register_forward_pre_hook(wait)

    engine = wrap_model(model, max_rows=8, cache_bytes=GIB)

    assert "without CUDA graphs" in engine.describe()["note"]
    assert failures(check_parity(engine)) == set()


def test_rows_that_were_evicted_and_recomputed_keep_parity(monkeypatch):
    tuning = replace(TUNING["cuda"], short_row=256)  # far below the rows' real length
    model = random_model("smollm2-360m", "cuda")
    engine = ContinuousEngine(model, tuning=tuning, cache_bytes=GIB // 8)
    evicted, save = [], Runner.save_evicted
    monkeypatch.setattr(
        Runner, "save_evicted", lambda self, rows: (evicted.extend(rows), save(self, rows))
    )

    assert failures(check_parity(engine, replace(FULL, rows=((40, 900),) * 3))) == set()
    assert any(row.draw.keep_logits for row in evicted)


def test_tokens_drawn_inside_a_graph_follow_the_full_softmax():
    engine = fast_engine("smollm2-360m", max_rows=256, cache_bytes=4 * GIB)
    # A last-layer edit this large fixes the first token and leaves the cache alone.
    winner = engine.model.lm_head.weight[7].float().cpu().numpy()
    edit = [Edit((4,), (31,), winner[None])]
    sampling = Sampling(0.5, 2, ())
    (kept,) = engine.generate([request("r", prompt(5), edit, sampling, keep_logits=True)])

    rollouts = run(engine, [request("r", prompt(5), edit, sampling, draws=20_000)]).values()

    seconds = [rollout.token_ids[1] for rollout in rollouts if rollout.token_ids[0] == 7]
    assert kept.token_ids[0] == 7
    assert fit_p_value(seconds, kept.logits[1] / 0.5) > 1e-3
    assert fit_p_value(seconds, kept.logits[1] / 0.55) < 1e-6


def test_the_host_waits_only_for_finished_bursts_from_any_thread():
    engine = fast_engine("smollm2-360m", max_rows=16, cache_bytes=GIB)
    edit = donor_edits(engine.model, 3)
    requests = [request(i, prompt(9 + i), edit, Sampling(1.0, 20 + i, ()), 3) for i in range(12)]
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(run, engine, requests).result()

    # Waiting for an event passes, and anything that drains the queue fails.
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = run(engine, requests)
    finally:
        torch.cuda.set_sync_debug_mode("default")

    assert all(first[key].token_ids == second[key].token_ids for key in first)


def test_a_tree_of_prompts_reads_as_close_to_transformers_as_each_prompt_alone(hybrid):
    prompts = branching_prompts(0, 48, longest=70)
    readings = [Reading(tokens, candidates="all") for tokens in prompts]
    together = np.array([readout.logprobs for readout in hybrid.read(readings)])
    with torch.inference_mode():
        passes = (hybrid.model(torch.tensor([tokens], device="cuda")) for tokens in prompts)
        plain = torch.stack([p.logits[0, -1].float().log_softmax(0) for p in passes]).cpu().numpy()
    alone = np.array([next(hybrid.read([reading])).logprobs for reading in readings])

    errors = [np.abs(each - plain).mean(1).max() for each in (together, alone)]
    print(errors, np.abs(together - np.roll(plain, 1, 0)).mean())
    assert errors[0] < 1.5 * errors[1] < np.abs(together - np.roll(plain, 1, 0)).mean()


def test_scores_and_add_edits_agree_with_a_hooked_pass(hybrid):
    (donor,) = donor_edits(hybrid.model, 20)
    added = replace(donor, layers=(0,), vectors=4 * donor.vectors[:1], operation="add")
    asked = [Continuation(prompt(21), edit, prompt(150)) for edit in ((), (donor,), (added,))]

    found = list(hybrid.score(asked))

    expected = [teacher_force(hybrid.model, each, each.answer).logits for each in asked]
    expected = [log_softmax(logits, axis=1)[range(150), prompt(150)] for logits in expected]
    distances = np.array([[np.abs(a - b).mean() for b in expected] for a in found])
    print(distances)
    own, others = distances.diagonal(), distances[~np.eye(3, dtype=bool)]
    assert own.max() < 0.1 < others.min()


def test_a_self_patch_changes_nothing(hybrid):
    plain = Reading(prompt(40), positions=(20,), candidates="all")
    (before,) = hybrid.read([plain])
    edit = replace(donor_edits(hybrid.model, 20)[0], vectors=before.states[0])

    (after,) = hybrid.read([replace(plain, edits=(edit,))])

    np.testing.assert_array_equal(after.logprobs, before.logprobs)


def test_edits_of_the_answer_run_in_the_graphs_and_survive_eviction(hybrid, monkeypatch):
    (donor,), random = donor_edits(hybrid.model, 0), np.random.default_rng(0)

    def edits(index):
        vectors = donor.vectors.std(1, keepdims=True) * random.normal(size=donor.vectors.shape)
        added = Edit((20,), donor.layers[::3], vectors[::3], "add", on_answer=True)
        removed = Edit(tuple(range(21)), donor.layers, donor.vectors, "project_out", on_answer=True)
        return [(), (added,), (added, removed)][index % 3]

    sampling, evicted, save = Sampling(1.0, 300, ()), [], Runner.save_evicted
    requests = [
        request(i, prompt(21), edits(i), sampling, keep_logits=True) for i in (2, 0, 1, 5, 4, 8)
    ]
    hybrid.release()
    monkeypatch.setattr(continuous, "fit", lambda *given: Capacity(8, 20, 64, given[-1]))
    monkeypatch.setattr(
        Runner, "save_evicted", lambda r, rows: (evicted.extend(rows), save(r, rows))
    )

    rollouts = run(hybrid, requests)

    hybrid.release()
    assert any(row.request.answer_depth for row in evicted)
    for asked in requests:
        rollout = rollouts[asked.draws[0].key]
        in_prompt = replace(asked, edits=[replace(each, on_answer=False) for each in asked.edits])
        right, wrong = (
            relative_error(
                rollout.logits, teacher_force(hybrid.model, each, rollout.token_ids).logits
            )
            for each in (asked, in_prompt)
        )
        print(len(asked.edits), right, wrong)
        assert rollout.injection_error == (0 if asked.edits else None)
        assert right < 0.1 and (wrong > 3 * right or not asked.edits)
