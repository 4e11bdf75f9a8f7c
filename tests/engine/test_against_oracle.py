"""Test the engine against hooked `generate()` and a teacher-forced pass, and that this can fail."""

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.interface import Sampling
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.taps import Taps
from tests.engine.workloads import (
    SMOLLM2,
    disagreements,
    forget_after_prefill,
    prompt,
    request,
    run,
    study_arms,
)
from tests.support.tiny_models import ARCHITECTURES, tiny_model


def arms_of(model):
    return study_arms(model, prompt(19), prompt(23), prompt(14), prefix_end=6)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_slot_and_arm_matches_the_oracle(architecture):
    model = tiny_model(architecture)
    requests = arms_of(model)

    rollouts = run(wrap_model(model), requests)

    assert disagreements(tiny_model(architecture), requests, rollouts) == {}
    errors = {key: rollout.injection_error for key, rollout in rollouts.items()}
    assert errors.pop("unpatched/0") is None
    assert set(errors.values()) == {0.0}


@pytest.mark.slow
def test_every_slot_and_arm_matches_the_oracle_on_real_weights(monkeypatch):
    model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype="float32")
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM2)

    def chat(system):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": "Hello!"}]
        return tuple(tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids)

    prompts = [chat(text) for text in ("Be brief.", "Talk like a pirate.", "Réponds en français.")]
    turn_starts = [i for i, token in enumerate(prompts[0]) if token == tokenizer.bos_token_id]
    prefix_end = len(prompts[0]) - turn_starts[-2] + 1
    requests = study_arms(model, *prompts, prefix_end, Sampling(0.0, 5, (tokenizer.eos_token_id,)))
    engine = wrap_model(model)

    assert disagreements(model, requests, run(engine, requests)) == {}

    monkeypatch.setattr(Taps, "edit", lambda *_: None)
    steered = [asked for asked in requests if "steered" in asked.draws[0].key]
    assert len(disagreements(model, steered, run(engine, steered))) == 2


@pytest.mark.parametrize("architecture", ["qwen2", "qwen3_5", "bloom"])
def test_a_dropped_patch_fails_the_comparison_and_the_injection_proof(architecture, monkeypatch):
    model = tiny_model(architecture)
    requests = arms_of(model)
    monkeypatch.setattr(Taps, "edit", lambda *_: None)

    rollouts = run(wrap_model(model), requests)

    patched = set(rollouts) - {"unpatched/0"}
    assert set(disagreements(model, requests, rollouts)) == patched
    assert all(rollouts[key].injection_error > 0.1 for key in patched)


@pytest.mark.parametrize("part", ["state", "window"])
def test_dropped_recurrent_memory_fails_the_comparison(part, monkeypatch):
    model = tiny_model("qwen3_5")
    requests = arms_of(model)
    forget_after_prefill(monkeypatch, part)

    assert len(disagreements(model, requests, run(wrap_model(model), requests))) == len(requests)


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_draws_branch_from_one_prefill_by_copying_all_its_memory(architecture, monkeypatch):
    model = tiny_model(architecture)
    requests = [request("r", prompt(14), sampling=Sampling(1.0, 8, ()), draws=3, keep_logits=True)]
    engine = wrap_model(model)

    rollouts = run(engine, requests)

    assert len({rollout.token_ids for rollout in rollouts.values()}) == 3
    assert disagreements(model, requests, rollouts) == {}

    run(engine, [request("overwrites", prompt(30), draws=3)])
    monkeypatch.setattr(Cache, "fork", lambda *_: None)
    assert set(disagreements(model, requests, run(engine, requests))) == {"r/1", "r/2"}


@pytest.mark.parametrize(
    "overrides",
    [
        {"attention_bias": True, "mlp_bias": True},
        {"tie_word_embeddings": True, "head_dim": 24, "num_key_value_heads": 4},
        {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1e4}},
        {
            "rope_parameters": {
                "rope_type": "llama3",
                "rope_theta": 1e4,
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 16,
            }
        },
    ],
    ids=["biases", "tied-wide-heads", "yarn", "llama3-rope"],
)
def test_llama_variants_take_the_decode_loop_and_match(overrides):
    model = tiny_model("llama", **overrides)
    engine, requests = wrap_model(model), arms_of(model)[:2]

    assert engine.describe()["path"] == "continuous"
    assert disagreements(model, requests, run(engine, requests)) == {}
