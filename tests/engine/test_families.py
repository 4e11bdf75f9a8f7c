"""Each family equals a plain hooked pass, and says why if it takes the general path."""

import gc
import re
import weakref

import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma2PreTrainedModel

from eps_dagster.engine.interface import Continuation, Reading, Sampling
from eps_dagster.engine.loading import load_engine, load_model, wrap_model
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import InputError
from tests.engine.workloads import disagreements, donor_edits, prompt, relative_error, request, run
from tests.support import oracle
from tests.support.tiny_models import tiny_model

WINDOW = {"sliding_window": 8}
SOME_WINDOWS = WINDOW | {"use_sliding_window": True, "max_window_layers": 2}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
CAPS = {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0}
CONTINUOUS = {
    "mistral": WINDOW,
    "mixtral": WINDOW | EXPERTS,
    "gemma2": WINDOW | CAPS,
    "gemma3": WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 2},
    "gemma4": WINDOW | {"global_head_dim": 32},
    "qwen2": SOME_WINDOWS,
    "qwen2_moe": SOME_WINDOWS,  # its window is only in the mask, as is PhiMoE's
    "qwen3_moe": SOME_WINDOWS,
    "qwen3_5_moe": {},
    "gpt_oss": WINDOW,
    "olmo2": {},
    "olmo3": WINDOW,
    "olmoe": {"num_experts": 4, "num_experts_per_tok": 2},
    "phi": {},
    "phi3": WINDOW | {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4}},
    "phimoe": WINDOW | EXPERTS,
    "granite": {"logits_scaling": 4.0, "attention_multiplier": 0.1},
    "cohere2": WINDOW,
    "smollm3": {},
    "deepseek_v3": {},
    "gpt_neox": {},
    "llama": {"hidden_act": "gelu"},
}
DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
TWO_SCALES = {"rope_type": "yarn", "factor": 4.0, "short_mscale": 1.0, "long_mscale": 1.3}
LLAMA4 = {"num_local_experts": 2, "intermediate_size_mlp": 96, "floor_scale": 4}
GENERAL = [
    ("bloom", {}, "calls transformers' attention interface 0 times"),
    ("diffllama", {}, "calls transformers' attention interface 2 times"),
    ("phi3", {}, "longrope rotary"),
    ("llama", {"rope_parameters": DYNAMIC_ROPE}, "dynamic rotary"),
    ("lfm2", {"layer_types": ["conv", "full_attention"] * 2}, "convolutions"),
    ("mamba", {}, "convolutions"),
    ("llama4_text", LLAMA4, "attention temperature"),
    (
        "llama4_text",
        LLAMA4 | {"attention_chunk_size": 8, "attn_temperature_tuning": False},
        "neither causal nor a sliding window",
    ),
    (
        "phimoe",
        EXPERTS | {"rope_parameters": TWO_SCALES | {"original_max_position_embeddings": 14}},
        "depends on the length",
    ),
]


def assert_generates_as_a_plain_pass(engine, model):
    """One row passes the window as it answers, and the other in its prompt."""
    sampling = Sampling(1.0, 6, ())
    requests = [
        request(n, prompt(n), donor_edits(model, 3), sampling, draws=2, keep_logits=True)
        for n in (5, 17)
    ]
    assert disagreements(model, requests, run(engine, requests)) == {}


@pytest.mark.parametrize("architecture", CONTINUOUS)
def test_a_family_runs_continuously_and_equals_a_plain_pass(architecture):
    overrides = CONTINUOUS[architecture]
    engine, model = (
        wrap_model(tiny_model(architecture, **overrides)),
        tiny_model(architecture, **overrides),
    )

    assert engine.describe()["path"] == "continuous"
    assert engine.windows() == ({8} if "sliding_window" in overrides else set())
    assert_generates_as_a_plain_pass(engine, model)
    (readout,) = engine.read([Reading(prompt(21), candidates="all")])
    logits = readout.logprobs + readout.log_total
    assert relative_error(logits, oracle.forward(model, prompt(21))[1][-1]) < 1e-4


@pytest.mark.parametrize(("architecture", "overrides", "reason"), GENERAL)
def test_what_paging_would_get_wrong_takes_the_general_path(architecture, overrides, reason):
    model = tiny_model(architecture, **overrides)
    engine = wrap_model(model)

    assert engine.describe()["path"] == "general"
    assert reason in engine.describe()["note"]
    assert_generates_as_a_plain_pass(engine, model)


@pytest.mark.parametrize("options", [{}, {"is_general": True, "max_rows": 2}])
def test_a_model_whose_positions_count_padding_runs_one_row_at_a_time(tmp_path, options):
    sizes = {"d_model": 64, "decoder_layers": 4, "decoder_ffn_dim": 96, "init_std": 0.2}
    (model := tiny_model("bart", pad_token_id=0, **sizes)).save_pretrained(tmp_path)

    engine = load_engine(tmp_path, dtype="float32", device="cpu", **options)

    assert re.search("differs .* on the general path.* one row at a", engine.describe()["note"])
    assert_generates_as_a_plain_pass(engine, model)


@pytest.mark.parametrize(
    ("architecture", "overrides", "reason"),
    [
        ("roberta", {"is_decoder": True, "pad_token_id": 1}, "differs from transformers"),
        ("rwkv", {}, "does not return one of transformers' caches"),
    ],
)
def test_a_model_that_no_path_gets_right_is_refused(tmp_path, architecture, overrides, reason):
    tiny_model(architecture, **overrides).save_pretrained(tmp_path)

    with pytest.raises(InputError, match=reason):
        load_engine(tmp_path, dtype="float32", device="cpu")


def test_a_model_that_cannot_generate_rightly_gives_only_probabilities(tmp_path):
    (model := tiny_model("gemma3", use_bidirectional_attention=True)).save_pretrained(tmp_path)

    engine = load_engine(tmp_path, dtype="float32", device="cpu")

    (readout,) = engine.read([Reading(prompt(3), candidates="all")])
    logits = readout.logprobs + readout.log_total
    assert relative_error(logits, oracle.forward(model, prompt(3))[1][-1]) < 1e-4
    for call in (
        lambda: engine.generate([request("r", prompt(5))]),
        lambda: engine.score([Continuation(prompt(5), (), prompt(2))]),
        lambda: engine.read([Reading(prompt(5), positions=(4,))]),
        lambda: engine.read([Reading(prompt(5), donor_edits(model, 3))]),
    ):
        with pytest.raises(InputError, match="only the next token's probabilities"):
            list(call())


def test_a_prompt_past_mpts_context_is_refused():
    model = tiny_model("mpt", max_seq_len=8)
    del model.config.max_position_embeddings  # which MPT's own config lacks
    engine = wrap_model(model)

    with pytest.raises(InputError, match="exceed the model's 8 positions"):
        list(engine.read([Reading(prompt(9))]))


def test_the_parts_of_a_block_are_found_past_a_token_whose_embedding_is_zero():
    engine = StaticEngine(tiny_model("llama", pad_token_id=1), max_rows=1, reason="asked for")

    assert engine.shape.layers_with("mlp") == (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (lambda m, args, kwargs: (args, kwargs | {"bias": 1.0}), "unknown argument bias"),
        (lambda m, args, kwargs: kwargs["cache_position"], "fails on packed tokens"),
    ],
)
def test_attention_that_we_do_not_know_takes_the_general_path(tamper, reason):
    model = tiny_model("llama")
    model.model.layers[1].self_attn.register_forward_pre_hook(tamper, with_kwargs=True)

    assert reason in wrap_model(model).describe()["note"]


def test_a_quantised_model_takes_the_general_path():
    model = tiny_model("llama")
    model.is_quantized = True

    assert "quantised" in wrap_model(model).describe()["note"]


@pytest.mark.parametrize("is_general", [False, True])
def test_the_cap_on_gemma_2s_attention_holds_on_every_path(tmp_path, is_general, monkeypatch):
    monkeypatch.setattr(Gemma2PreTrainedModel, "_supports_sdpa", True)  # as in transformers 5.17
    (model := tiny_model("gemma2", **CAPS)).save_pretrained(tmp_path)
    uncapped = AutoModelForCausalLM.from_pretrained(tmp_path, attn_logit_softcapping=None)
    assert relative_error(*(oracle.forward(m, prompt(9))[1] for m in (model, uncapped))) > 0.01

    engine = load_engine(tmp_path, dtype="float32", device="cpu", is_general=is_general)

    assert engine.describe()["path"] == ("general" if is_general else "continuous")
    assert_generates_as_a_plain_pass(engine, model)
    to_train = load_model(tmp_path, dtype="float32", device="cpu")
    assert relative_error(*(oracle.forward(m, prompt(9))[1] for m in (to_train, model))) < 1e-5


def test_engines_share_the_models_weights_and_leave_its_forward_pass_alone():
    model, tokens = tiny_model("qwen2"), torch.tensor([prompt(9)])
    before, query = model(tokens).logits, model.model.layers[0].self_attn.q_proj.weight
    first, address = wrap_model(model), query.data_ptr()

    second = wrap_model(model)

    assert query.data_ptr() == address
    torch.testing.assert_close(model(tokens).logits, before)
    query *= 2
    assert_generates_as_a_plain_pass(first, model)
    assert_generates_as_a_plain_pass(second, model)


def test_dropping_an_engine_frees_its_weights_without_the_garbage_collector():
    engine = wrap_model(tiny_model("llama"))
    run(engine, [request("r", prompt(3))])
    weight = weakref.ref(engine.model.model.layers[0].mlp.down_proj.weight)
    gc.disable()
    try:
        del engine
        assert weight() is None
    finally:
        gc.enable()
